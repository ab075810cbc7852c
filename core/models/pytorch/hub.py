"""timm's published models, by their name on the Hugging Face hub."""

from typing import Any

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models import limits
from core.models.assemble import assemble
from core.models.classifier import Classifier
from core.models.messages import first_line
from core.models.options import HUB_PREFIX, ModelOptions
from core.models.preprocessing import Preprocessing
from core.models.pytorch.architectures import named
from core.models.shapes import find_intake


def read_hub(source: str, options: ModelOptions) -> Classifier:
    """Only timm's own account is used, so the architecture is one that timm ships and the weights are safetensors."""
    import timm

    name = source.removeprefix(HUB_PREFIX)
    if not timm.is_model(name):
        raise InputError(f"There is no file and no timm model named {source:.100}. Try timm/resnet18.a1_in1k.")
    skeleton = named(source)[0].skeleton()
    limits.require_within(sum(weight.numel() for weight in skeleton.parameters()), limits.WEIGHTS, "weights")
    try:
        with borrowed_global_seed(0):
            network: Any = timm.create_model(name, pretrained=True)
    except Exception as error:
        raise InputError(f"{source} could not be downloaded: {first_line(error)}.") from error
    if not network.num_classes:
        raise InputError(f"{source} gives features, not classes.")
    settings = timm.data.resolve_model_data_config(network)
    intake = find_intake(options.input_shape or settings["input_size"], options.input_shape, None)
    model = assemble(
        network, intake, "timm, from the Hugging Face hub", network.pretrained_cfg.get("label_names") or ()
    )
    published = Preprocessing(tuple(settings["mean"]), tuple(settings["std"]))
    return model.replace(preprocessing=published, preprocessing_known=True, crop_fraction=settings["crop_pct"])
