"""A sealed split of Fashion-MNIST, a victim, six stolen copies and two independent models."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

from core.base.files import SAMPLES, write_whole
from core.data.options import DataOptions
from core.ownership.config import NO_SEAL, LabConfig, OwnershipConfig, SplitConfig
from core.ownership.exports import split_into_files
from core.ownership.lab import run_theft_lab
from core.ownership.request import ForecastRequest, OwnershipRequest, Sets
from core.ownership.result import LabResult
from core.ownership.thefts import THEFTS
from core.runs.request import Request
from sample_models.rebuild.fashion import CLASSES, full_fashion

FOLDER = SAMPLES / "ownership"
_SETS = Sets(private="sample:ownership/private", public="sample:ownership/public")
_STOLEN = tuple(f"sample:ownership/{name}" for name in THEFTS)
_HONEST = ("sample:ownership/independent-1", "sample:ownership/independent-2")

DEMOS: dict[str, Request] = {
    "ownership": OwnershipRequest(
        suspects=(_STOLEN[1], _HONEST[0]),
        sets=_SETS,
        victim="sample:ownership/victim",
        config=OwnershipConfig(compare=True),
    ),
    "ownership-six-thefts": OwnershipRequest(
        suspects=_STOLEN + _HONEST, sets=_SETS, victim="sample:ownership/victim", config=OwnershipConfig(compare=True)
    ),
    "ownership-forecast": ForecastRequest(sets=_SETS, victim="sample:ownership/victim"),
    "ownership-unfair": OwnershipRequest(
        suspects=_HONEST[:1], sets=Sets(private=_SETS.private, public="sample:ownership/public-blurred", seal=NO_SEAL)
    ),
}


def rebuild(fashion_folder: Path) -> None:
    train, test = full_fashion(fashion_folder)
    # No other sample model was trained on test images, so those models are truly independent of this split.
    pool = test.take(slice(4000, None))
    assert pool.y is not None
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(source := Path(scratch) / "pool.npz", x=pool.x, y=pool.y, class_names=np.array(CLASSES))
        split, files = split_into_files(str(source), DataOptions(), SplitConfig())
    for name, content in files.items():
        write_whole(FOLDER / name, content)
    few = split.public.take(slice(600))
    assert few.y is not None
    blurred = ndimage.gaussian_filter(few.x, 0.6, axes=(2, 3))
    np.savez_compressed(FOLDER / "public-blurred.npz", x=blurred, y=few.y, class_names=np.array(CLASSES))
    result = run_theft_lab(split.private, split.public, train.take(slice(9000)), LabConfig(), output=FOLDER)
    (FOLDER / "README.md").write_text(_card(result))


def _card(result: LabResult) -> str:
    rows = "\n".join(
        f"| `{model.name}` | {model.recipe} | {model.private_accuracy:.1%} | {model.public_accuracy:.1%} "
        f"| {model.agreement:.1%} |"
        for model in result.models
    )
    return f"""# Ownership samples

`python -m sample_models.rebuild ownership` makes all of these, and this card. Name them as `sample:ownership/NAME`.

`private` and `public` are a random split, sealed in `seal.json`, of the last 6,000 test images of Fashion-MNIST
(Zalando Research, MIT licence). `public-blurred` is 600 of the public images under a slight blur: an unfair
comparison set, on which verdicts are withheld. "Other data" is the first 9,000 training images.

The models are the theft lab's, at its default settings. `retrained` and `independent-2` have one hidden layer of 128
units. The rest have two strided convolutions and a hidden layer of 64. They take 1 × 28 × 28 images in [0, 1].

| Model | Recipe | Right on private | Right on public | Agrees with the victim |
|---|---|---|---|---|
{rows}
"""
