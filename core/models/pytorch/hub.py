"""Published models, by their name on the Hugging Face hub."""

from contextlib import suppress
from pathlib import Path

from core.base.errors import InputError
from core.models import limits
from core.models.assemble import assemble
from core.models.classifier import Classifier
from core.models.description import describe
from core.models.messages import first_line
from core.models.options import HUB_PREFIX, ModelOptions
from core.models.shapes import find_intake
from core.models.sources import CONFIG, PROCESSOR_CONFIG, read_json


def read_timm(source: str, options: ModelOptions) -> Classifier:
    import timm

    from core.models.pretrained.download import load_pretrained

    if not timm.is_model(source.removeprefix(HUB_PREFIX)):
        raise InputError(f"There is no file and no timm model named {source:.100}. Try timm/resnet18.a1_in1k.")
    network = load_pretrained(source)
    if not network.num_classes:
        raise InputError(f"{source} gives features, not classes.")
    settings = network.pretrained_cfg
    intake = find_intake(options.input_shape or settings["input_size"], options.input_shape, None)
    return describe(settings).applied(assemble(network, intake, "timm, from the Hugging Face hub"))


def download_classifier(name: str) -> Path:
    """The weights of a transformers or timm classifier, with its settings beside them. No other file is fetched."""
    import huggingface_hub
    from huggingface_hub.errors import EntryNotFoundError, HTTPError

    from core.models.huggingface.read import require_classifier

    def fetch(file: str, revision: str | None = None) -> Path:
        if isinstance(kept := huggingface_hub.try_to_load_from_cache(name, file, revision=revision), str):
            return Path(kept)
        size = huggingface_hub.hf_hub_download(name, file, revision=revision, dry_run=True).file_size
        limits.require_within(size or 0, limits.FILE_BYTES, "bytes")
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))

    try:
        config = fetch(CONFIG)
        settings = read_json(config)
        # The cache names a folder for its commit, so all the files come from one.
        commit = config.parent.name
        if "architecture" not in settings:
            require_classifier(settings, name)
            with suppress(EntryNotFoundError):
                fetch(PROCESSOR_CONFIG, commit)
        for file in ("model.safetensors", "pytorch_model.bin"):
            with suppress(EntryNotFoundError):
                return fetch(file, commit)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, HTTPError, EntryNotFoundError) as error:
        raise InputError(
            f"There is no file named {name}, and no model of that name could be had from the Hugging Face hub "
            f"({first_line(error)})."
        ) from error
    raise InputError(f"The weights of {name} could not be downloaded. Download its folder, and give that.")
