"""netassay's own model file: safetensors whose metadata says how to rebuild the network."""

import json
import math
from pathlib import Path

import safetensors.torch
import torch

from core.base.errors import InputError
from core.base.files import write_whole
from core.base.formats import FORMATS, require_known_format
from core.base.settings import Settings
from core.data.reading import UNSETTLED, Reading
from core.models import limits
from core.models.assemble import require_finite
from core.models.classifier import Classifier
from core.models.messages import unreadable
from core.models.sources import METADATA_KEY, metadata
from core.training.networks import ARCHITECTURES, Blueprint, build_network


class Header(Settings):
    format: int = FORMATS["model"]
    blueprint: Blueprint
    class_names: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    reading: Reading = UNSETTLED


def save_native(model: Classifier, plan: Blueprint, path: Path) -> None:
    header = Header(
        blueprint=plan,
        class_names=model.class_names,
        mean=tuple(model.mean.flatten().tolist()),
        std=tuple(model.std.flatten().tolist()),
        reading=model.reading.for_sharing(),
    )
    weights = {key: value.cpu().contiguous() for key, value in model.network.state_dict().items()}
    write_whole(path, safetensors.torch.save(weights, {METADATA_KEY: header.model_dump_json()}))


def read_header(path: Path) -> Header:
    with unreadable(path):
        fields = json.loads(metadata(path)[METADATA_KEY])
        if "blueprint" not in fields:
            raise InputError(f"{path.name} was saved by netassay, but is not a classifier.")
        require_known_format("model", fields["format"], path.name)
        if fields["blueprint"]["architecture"] not in ARCHITECTURES:
            raise InputError(f"{path.name} has an architecture that only a newer netassay knows. Upgrade to open it.")
        return Header.model_validate(fields)


def load_native(path: Path) -> Classifier:
    """A classifier, or a segmenter, whose logits are (N, K, H, W)."""
    header = read_header(path)
    plan = header.blueprint
    with unreadable(path):
        weights = safetensors.torch.load_file(path)
        _require_sound(header, {key: value.shape for key, value in weights.items()})
        network = build_network(plan)
        network.load_state_dict(weights)
    require_finite(network)
    return Classifier(
        network,
        plan.input_shape,
        header.class_names,
        mean=header.mean,
        std=header.std,
        name=path.stem,
        origin=f"netassay, {plan.architecture}",
        reading=header.reading,
    ).eval()


def _require_sound(header: Header, shapes: dict[str, torch.Size]) -> None:
    """The blueprint is only built once the file is known to hold the weights that it asks for."""
    plan = header.blueprint
    limits.require_within(math.prod(plan.input_shape), limits.INPUT_VALUES, "values in one input")
    width = 1 if plan.backbone else plan.width
    limits.require_within(math.prod(plan.input_shape[1:]) * width, limits.ACTIVATIONS // 4, "values in one layer")
    if plan.backbone:
        limits.require_within(max(plan.input_shape) ** 2, limits.INPUT_VALUES, "values in one input")
    with torch.device("meta"):
        skeleton = build_network(plan)
    if shapes != {key: value.shape for key, value in skeleton.state_dict().items()}:
        raise ValueError("its weights do not fit its blueprint")
    channels = {len(header.mean), len(header.std)} - {1, plan.input_shape[0]}
    if len(header.class_names) != plan.classes or channels or min(*header.std, *plan.input_shape) <= 0:
        raise ValueError("its header contradicts itself")
