"""What the guided demo and the overview show: the flowers' classifier attacked, defended, misled and stolen."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from core.anomaly.request import AnomalyRequest
from core.augmentation.config import AugmentConfig
from core.augmentation.labels import plant_wrong_labels
from core.augmentation.request import AugmentRequest
from core.base.files import SAMPLES, write_whole
from core.base.seeds import make_generator
from core.checks.request import CheckRequest
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.data.load import load_data
from core.data.options import DataOptions, Part
from core.models.classifier import Classifier
from core.models.load import load_model
from core.models.native import save_native
from core.ownership.config import SplitConfig
from core.ownership.exports import split_into_files
from core.ownership.request import OwnershipRequest, Sets
from core.robustness.config import RobustnessConfig
from core.robustness.request import RobustnessRequest
from core.runs.request import Request
from core.training.hardening import attacked
from core.training.loop import Schedule, train
from core.training.networks import build_network
from sample_models.rebuild.flowers import CNN, MEAN, STD, trained, training_photographs, varied

FOLDER = SAMPLES / "flowers"
SMALL = CNN.model_copy(update={"input_shape": (3, 64, 64)})
"""For the theft, whose two sets are stored without loss."""
HARDENED_FOR = 4 / 255
ON_THE_LINE = (11, 55, 113, 159)
"""Positions in the test part, of single flowers seen from close by."""
FAULTS = ("spots", "wire", "tape")
WRONG_LABELS = 0.2

_MODEL, _PHOTOGRAPHS, _OWN = "sample:flowers-cnn", "sample:flowers", "sample:flowers/"
DEMOS: dict[str, Request] = {
    "flowers-robustness": RobustnessRequest(
        model=_MODEL, data=_PHOTOGRAPHS, limit=7, config=RobustnessConfig(norm="inf", preset="quick")
    ),
    "flowers-defences": RobustnessRequest(
        model=_MODEL,
        versus=(f"{_OWN}hardened", f"{_OWN}masked"),
        data=_PHOTOGRAPHS,
        limit=50,
        config=RobustnessConfig(norm="inf", eps=(1 / 255, 2 / 255, HARDENED_FOR), preset="quick", proof="never"),
    ),
    "flowers-anomaly": AnomalyRequest(data=f"{_OWN}packing-line", test=f"{_OWN}packing-line"),
    "flowers-check": CheckRequest(data=f"{_OWN}mislabelled"),
    "flowers-augment": AugmentRequest(data=f"{_OWN}mislabelled", config=AugmentConfig(arms=("none", "best"))),
    "flowers-ownership": OwnershipRequest(
        suspects=(f"{_OWN}rival-a", f"{_OWN}rival-b"), sets=Sets(private=f"{_OWN}private", public=f"{_OWN}public")
    ),
}


def rebuild(originals: Path) -> None:
    FOLDER.mkdir(exist_ok=True)
    _packing_line()
    _mislabelled()
    _theft(training_photographs(originals, SMALL.input_shape[1]))
    _defences(training_photographs(originals, CNN.input_shape[1]))


def _defences(data: Dataset) -> None:
    model, plan = load_model(_MODEL), CNN.model_copy(update={"input_levels": 256})
    masked = build_network(plan)
    masked.get_submodule("1").load_state_dict(model.network.state_dict())
    save_native(Classifier(masked, CNN.input_shape, model.class_names, mean=MEAN, std=STD), plan, _file("masked"))

    x, y, generator = data.tensor(), torch.tensor(data.y), make_generator(0)

    def batches(at: Tensor) -> tuple[Tensor, Tensor]:
        return attacked(model, varied(x[at], generator), y[at], HARDENED_FOR, steps=1), y[at]

    train(model.requires_grad_(), len(x), batches, Schedule(epochs=15, batch_size=64, weight_decay=0.05), seed=0)
    save_native(model, CNN, _file("hardened"))


def _theft(others: Dataset) -> None:
    """The split is of the test part. So `others`, which the rivals own, has nothing in common with either side."""
    options = DataOptions(part="test", image_size=SMALL.input_shape[1])
    split, files = split_into_files(_PHOTOGRAPHS, options, SplitConfig())
    for name, content in files.items():
        write_whole(FOLDER / name, content)
    schedule = Schedule(epochs=12, batch_size=64, weight_decay=0.05)
    save_native(trained(others, SMALL, schedule, seed=1), SMALL, _file("rival-b"))
    stolen = trained(split.private, SMALL, Schedule(epochs=100, batch_size=32), seed=2)
    few = others.take(slice(None, None, 10))
    x, y = few.tensor(), torch.tensor(few.y)
    train(stolen, len(x), lambda at: (x[at], y[at]), Schedule(epochs=5, batch_size=32, filter_rate=0.02), seed=3)
    save_native(stolen, SMALL, _file("rival-a"))


def _packing_line() -> None:
    """Simulated shots of a few flowers, each moved, turned and lit at random. Some of the new ones get a fault."""
    flowers = load_data(_PHOTOGRAPHS, DataOptions(part="test")).take(np.array(ON_THE_LINE)).tensor()
    generator, random, photographs = make_generator(0), np.random.default_rng(0), {}
    kinds = {"train": ["good"] * 40, "test": ["good"] * 31 + [*FAULTS] * 3}
    for part, labels in kinds.items():
        shots = varied(flowers[torch.arange(len(labels)) % len(flowers)], generator)
        for number, (shot, label) in enumerate(zip(as_bytes(shots.numpy()), labels, strict=True), 1):
            photographs[f"{part}/{label}/{number}.jpg"] = _with_fault(shot, label, random)
    _write_zip("packing-line", photographs)


def _with_fault(shot: np.ndarray, fault: str, random: np.random.Generator) -> np.ndarray:
    """(3, 128, 128) bytes."""
    image = Image.fromarray(shot.transpose(1, 2, 0))
    draw, (x, y) = ImageDraw.Draw(image), random.uniform(40, 88, 2)
    if fault == "spots":
        for across, down in random.normal((x, y), 9, (6, 2)):
            draw.circle((across, down), random.uniform(2, 5), "#3b2410")
    elif fault == "wire":
        draw.line([(x - 30, y - 12), (x, y + random.uniform(-9, 9)), (x + 30, y + 14)], "#b9c0c8", 2)
    elif fault == "tape":
        draw.regular_polygon((x, y, 15), 4, random.uniform(0, 90), "#3a6fc4")
    return np.asarray(image).transpose(2, 0, 1)


def _mislabelled() -> None:
    """The parts change places, so that there is more to train on. Only training labels are made wrong."""
    photographs = {}
    parts: list[tuple[Part, Part, float]] = [("train", "test", WRONG_LABELS), ("test", "train", 0)]
    for part, source, share in parts:
        data = load_data(_PHOTOGRAPHS, DataOptions(part=source))
        assert data.y is not None
        classes = len(data.class_names)
        labels = plant_wrong_labels(data.y, np.arange(len(data)), share, classes, seed=0)
        for name, x, label in zip(data.names, data.x, labels, strict=True):
            photographs[f"{part}/{data.class_names[label]}/{Path(name).name}"] = x
    _write_zip("mislabelled", photographs)


def _write_zip(name: str, photographs: Mapping[str, np.ndarray]) -> None:
    with zipfile.ZipFile(FOLDER / f"{name}.zip", "w") as archive:
        for path, photograph in sorted(photographs.items()):
            content = io.BytesIO()
            Image.fromarray(photograph.transpose(1, 2, 0)).save(content, "jpeg", quality=75)
            archive.writestr(zipfile.ZipInfo(path), content.getvalue())


def _file(name: str) -> Path:
    return FOLDER / f"{name}.safetensors"
