"""400 photographs of flowers, and a small classifier of them."""

import io
import json
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy.stats import binomtest
from torch import Tensor
from torch.nn import functional

from core.base.files import SAMPLES
from core.base.seeds import make_generator
from core.data.dataset import Dataset
from core.data.load import load_data
from core.data.options import DataOptions
from core.data.splits import assign_folds
from core.models.classifier import Classifier
from core.models.load import load_model
from core.models.native import save_native
from core.training.loop import Schedule, train
from core.training.networks import Blueprint, build_network

SHIPPED, SHIPPED_SIDE = 400, 128
FOLDS = 6
"""One of them is the test part."""
CNN = Blueprint(architecture="convnet", input_shape=(3, 96, 96), classes=5, width=16)
SCHEDULE = Schedule(epochs=70, batch_size=64, weight_decay=0.05)
"""What one core trains in about three minutes. Nothing else was tried."""
MEAN, STD = (0.45,), (0.28,)

_CHANGES = (
    f"Each photograph in flowers.zip was cut to its central square, resized to {SHIPPED_SIDE} pixels and saved again.\n"
    "The TensorFlow team collected and labelled them."
)


def rebuild(folder: Path) -> None:
    """`folder` holds a folder of JPEGs for each class, and their LICENSE.txt."""
    preamble, credits = _credits(folder)
    training, test = _split(folder)
    shown = sorted(np.random.default_rng(0).permutation(training)[: SHIPPED - len(test)].tolist())

    _write_zip(SAMPLES / "flowers.zip", folder, {"train": shown, "test": test})
    lines = [preamble, _CHANGES, "", *(credits[name] for name in sorted(shown + test))]
    (SAMPLES / "FLOWERS-LICENCE.txt").write_text("\n".join(lines) + "\n", "utf-8")
    model = trained(training_photographs(folder, CNN.input_shape[1]), CNN, SCHEDULE, seed=0)
    save_native(model, CNN, SAMPLES / "flowers-cnn.safetensors")
    _write_card(len(training))


def training_photographs(folder: Path, side: int) -> Dataset:
    """All but those of the test part, prepared like the shipped ones."""
    with TemporaryDirectory() as scratch:
        _write_zip(Path(scratch, "flowers.zip"), folder, {"train": _split(folder)[0]})
        return load_data(Path(scratch, "flowers.zip"), DataOptions(image_size=side))


def _split(folder: Path) -> tuple[list[str], list[str]]:
    """A photographer often took several pictures of one flower, so each is on one side only."""
    _, credits = _credits(folder)
    names = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*.jpg"))
    photographers = np.array([credits[name].rpartition("/photos/")[2].partition("/")[0] for name in names])
    kinds = np.unique([name.partition("/")[0] for name in names], return_inverse=True)[1]
    is_test = assign_folds(photographers, FOLDS, 0, kinds) == 0
    return np.array(names)[~is_test].tolist(), np.array(names)[is_test].tolist()


def _credits(folder: Path) -> tuple[str, dict[str, str]]:
    """The licence's opening, and each photograph's line."""
    preamble, _, lines = (folder / "LICENSE.txt").read_text("utf-8").partition("\n\n")
    return preamble, {line.split()[0]: line for line in lines.splitlines() if line.strip()}


def _write_zip(path: Path, folder: Path, parts: dict[str, list[str]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for part, names in parts.items():
            for name in names:
                content = io.BytesIO()
                with Image.open(folder / name) as photograph:
                    square = ImageOps.fit(photograph.convert("RGB"), (SHIPPED_SIDE, SHIPPED_SIDE))
                square.save(content, "jpeg", quality=92)
                archive.writestr(zipfile.ZipInfo(f"{part}/{name}"), content.getvalue())


def trained(data: Dataset, plan: Blueprint, schedule: Schedule, seed: int) -> Classifier:
    x, y, generator = data.tensor(), torch.tensor(data.y), make_generator(seed)
    model = Classifier(build_network(plan, seed), plan.input_shape, data.class_names, mean=MEAN, std=STD)
    train(model, len(x), lambda at: (varied(x[at], generator), y[at]), schedule, seed)
    return model.eval()


def varied(images: Tensor, generator: torch.Generator) -> Tensor:
    """Each of (B, C, H, W) zoomed, turned, moved, lit and perhaps mirrored, at random."""
    zoom, angle, across, down, light, mirror = 2 * torch.rand(6, len(images), generator=generator) - 1
    cos, sin = (0.85 + 0.25 * zoom) * (0.4 * angle).cos(), (0.85 + 0.25 * zoom) * (0.4 * angle).sin()
    maps = torch.stack([cos * mirror.sign(), -sin, 0.15 * across, sin * mirror.sign(), cos, 0.15 * down], 1)
    grid = functional.affine_grid(maps.view(-1, 2, 3), list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return (moved * (1 + 0.2 * light.view(-1, 1, 1, 1))).clamp(0, 1)


def _write_card(trained_on: int) -> None:
    """The accuracy is that of the saved file on the shipped photographs."""
    test = load_data("sample:flowers", DataOptions(image_size=CNN.input_shape[1], part="test"))
    right = int((load_model("sample:flowers-cnn").logits(test.tensor()).argmax(1).numpy() == test.y).sum())
    interval = binomtest(right, len(test)).proportion_ci()
    card = {
        "recipe": f"Five convolutions on 96 × 96 pixels, from random weights, {SCHEDULE.epochs} epochs.",
        "trained_on": f"{trained_on:,} photographs of flowers, among them the train part of sample:flowers.",
        "tested_on": f"The {len(test)} photographs of its test part, by photographers who have none in training.",
        "test_accuracy": round(right / len(test), 4),
        "interval_95": [round(interval.low, 4), round(interval.high, 4)],
    }
    (SAMPLES / "flowers-cnn.json").write_text(json.dumps(card, indent=2, ensure_ascii=False) + "\n", "utf-8")
    print(f"flowers-cnn: {right / len(test):.1%} of {len(test)}")
