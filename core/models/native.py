"""netassay's own model file: safetensors whose metadata says how to rebuild the network."""

from pathlib import Path
from typing import Literal

import safetensors.torch

from core.base.files import write_whole
from core.base.settings import Settings
from core.models.classifier import Classifier
from core.training.networks import Blueprint, build_network

METADATA_KEY = "netassay"


class Header(Settings):
    format: Literal[1] = 1
    blueprint: Blueprint
    class_names: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]


def save_native(model: Classifier, plan: Blueprint, path: Path) -> None:
    header = Header(
        blueprint=plan,
        class_names=model.class_names,
        mean=tuple(model.mean.flatten().tolist()),
        std=tuple(model.std.flatten().tolist()),
    )
    weights = {key: value.cpu().contiguous() for key, value in model.network.state_dict().items()}
    write_whole(path, safetensors.torch.save(weights, {METADATA_KEY: header.model_dump_json()}))


def load_native(path: Path) -> Classifier:
    with safetensors.safe_open(path, "pt") as stored:
        header = Header.model_validate_json(stored.metadata()[METADATA_KEY])
    network = build_network(header.blueprint)
    network.load_state_dict(safetensors.torch.load_file(path))
    shape = header.blueprint.input_shape
    return Classifier(network, shape, header.class_names, mean=header.mean, std=header.std, name=path.stem).eval()
