"""timm's published weights, by name or from a folder. Only safetensors are read, into architectures that timm ships."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import timm
import torch
from huggingface_hub.errors import HTTPError
from huggingface_hub.utils import tqdm
from timm.models import VisionTransformer

from core.base.errors import InputError
from core.base.files import locate
from core.base.progress import SILENT, Progress
from core.base.seeds import borrowed_global_seed
from core.models import limits
from core.models.messages import first_line
from core.models.options import HUB_PREFIX
from core.models.pretrained.names import DEFAULT_ENCODER, EncoderUnavailable

_WEIGHTS = "model.safetensors"
_SETTINGS = "config.json"


class Pretrained(NamedTuple):
    architecture: str
    """As `timm.create_model` takes it."""
    weights: Path


def load_pretrained(name: str, progress: Progress = SILENT, **settings: Any) -> Any:
    """The timm network of this name or in this folder, in evaluation mode. `settings` go to `timm.create_model`."""
    return build(find_pretrained(name, progress), **settings)


def find_pretrained(name: str, progress: Progress = SILENT) -> Pretrained:
    """Weights that are already on this machine are used without asking the hub."""
    bare = name.removeprefix(HUB_PREFIX)
    if timm.is_model(bare):
        return Pretrained(bare, _download(bare, progress))
    if not Path(name).expanduser().is_dir():
        raise InputError(f"There is no folder and no timm model named {name:.100}. Try {DEFAULT_ENCODER}.")
    folder = locate(name)
    if not all((folder / file).is_file() for file in (_SETTINGS, _WEIGHTS)):
        raise InputError(f"The folder {folder.name} must hold {_SETTINGS} and {_WEIGHTS}, as timm saves them.")
    return Pretrained(f"local-dir:{folder}", folder / _WEIGHTS)


def build(found: Pretrained, **settings: Any) -> Any:
    """A vision transformer is built to take images of any size."""
    try:
        with torch.device("meta"):
            skeleton = timm.create_model(found.architecture, pretrained=False, **settings)
        limits.require_within(sum(weight.numel() for weight in skeleton.parameters()), limits.WEIGHTS, "weights")
        if isinstance(skeleton, VisionTransformer):
            settings = {"dynamic_img_size": True} | settings
        if timm.is_model(found.architecture):
            settings["pretrained_cfg_overlay"] = {"file": str(found.weights), "custom_load": False}
        with borrowed_global_seed(0):
            return timm.create_model(found.architecture, pretrained=True, **settings).eval()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"timm could not load {found.weights.parent.name}: {first_line(error)}.") from error


def _download(name: str, progress: Progress) -> Path:
    try:
        published = timm.get_pretrained_cfg(name)
    except RuntimeError:
        published = None
    repository = published.hf_hub_id if published else None
    if not repository:
        raise InputError(f"timm publishes no weights named {name:.100}. Try {DEFAULT_ENCODER}.")
    if isinstance(kept := huggingface_hub.try_to_load_from_cache(repository, _WEIGHTS), str):
        return Path(kept)
    stage = progress.part(0, 1, f"Downloading {name}, once")
    stage(0)

    class Reporter(tqdm):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            stage(self.n / (self.total or float("inf")))

    try:
        return Path(huggingface_hub.hf_hub_download(repository, _WEIGHTS, tqdm_class=Reporter))
    except (OSError, RuntimeError, HTTPError) as error:
        raise EncoderUnavailable(f"{name} could not be downloaded: {first_line(error)}.") from error
