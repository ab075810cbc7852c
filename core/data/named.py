"""Well-known data sets by name. torchvision downloads each once; it is then kept as an .npz."""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np

from core.base.errors import InputError
from core.base.files import home, write_whole

NAMED_SETS = {"mnist": "MNIST", "fashion-mnist": "FashionMNIST", "cifar10": "CIFAR10", "cifar100": "CIFAR100"}
"""The name that users give, and torchvision's class."""


def known_name(source: str) -> str | None:
    """The set that a user means, however they spell it: CIFAR-10, FashionMNIST, fashion_mnist."""
    plain = source.lower().replace("-", "").replace("_", "")
    return next((name for name, title in NAMED_SETS.items() if title.lower() == plain), None)


def kept_at(name: str) -> Path:
    return home() / "datasets" / f"{name}.npz"


def fetch(name: str) -> Path:
    if not kept_at(name).exists():
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **_download(name))
        write_whole(kept_at(name), content.getvalue())
    return kept_at(name)


def _download(name: str) -> dict[str, np.ndarray]:
    import torchvision

    arrays: dict[str, np.ndarray] = {}
    # Standard output is kept for results.
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        for part in ("train", "test"):
            try:
                data = getattr(torchvision.datasets, NAMED_SETS[name])(folder, train=part == "train", download=True)
            except (OSError, RuntimeError) as error:
                raise InputError(
                    f"{name} could not be downloaded. Check the connection, or give a copy of it as a file or folder."
                ) from error
            arrays |= {f"x_{part}": np.asarray(data.data), f"y_{part}": np.asarray(data.targets)}
    # MNIST's classes are called "0 - zero" and so on, which adds nothing to their numbers.
    return arrays if name == "mnist" else arrays | {"class_names": np.array(data.classes)}
