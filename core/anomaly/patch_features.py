"""Photographs as the detector sees them: a grid of patches, each described by a pretrained network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from core.anomaly.detector_header import LARGEST_SIDE, FeatureSource
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.data.dataset import Dataset
from core.models.pretrained.names import DEFAULT_ENCODER

if TYPE_CHECKING:
    from core.models.pretrained.encoder import Encoder

_SIDES = range(280, 449, 28)
"""400 to 1,024 of DINOv2's patches. Smaller images are enlarged, so that a patch is not much larger than a defect.

They come in steps, so that a few more photographs do not change the size and leave the cache useless.
"""
_MOST_PATCHES = 100_000
"""To learn from: some 50 for each slot, and 154 MB."""


@dataclass(frozen=True)
class PatchFeatures:
    source: FeatureSource
    encoder: "Encoder"

    @classmethod
    def suited_to(cls, images: Dataset, name: str, device: torch.device, progress: Progress) -> "PatchFeatures":
        """With as many pixels as the user asked for, or else as the images have, within limits."""
        side = images.reading.stated_size
        if side and side > LARGEST_SIDE:
            raise InputError(f"Give an --image-size of at most {LARGEST_SIDE}, or cut the photographs into pieces.")
        encoder = _load(name, device, progress)
        if side:
            pixels = side**2
        else:
            usual = np.median([math.prod(images.own_size(position)) for position in range(len(images))])
            pixels = min(_SIDES, key=lambda side: abs(side - math.sqrt(usual))) ** 2
        # A detector is passed on, and the path to a folder is nobody else's business.
        source = FeatureSource(
            encoder=Path(name).name, is_folder=not encoder.is_published, digest=encoder.digest, pixels=pixels
        )
        return cls(source, encoder)

    @classmethod
    def reopened(cls, source: FeatureSource, name: str, device: torch.device, progress: Progress) -> "PatchFeatures":
        """A saved detector's features. `name` overrules its own encoder unless it is the default."""
        from timm import is_model

        if name == DEFAULT_ENCODER:
            if source.is_folder or not is_model(source.encoder):
                raise InputError(
                    f"The detector needs the pretrained network in the folder {source.encoder:.100}. "
                    "Name that folder with --encoder."
                )
            name = source.encoder
        encoder = _load(name, device, progress)
        if encoder.digest != source.digest:
            raise InputError(
                f"The detector learnt from {source.encoder:.100}, and the weights of {name:.100} are not the same. "
                "Name the right ones with --encoder, or train it again."
            )
        return cls(source, encoder)

    def grids(self, images: Dataset, rows: np.ndarray, progress: Progress = SILENT) -> Iterator[np.ndarray]:
        """For each image in turn, in its own proportions: (rows, columns, layers, D) float16."""
        sizes = [size_of_area(images.own_size(row), self.source.pixels)[::-1] for row in rows]
        return self.encoder.patches([images.x[row] for row in rows], sizes, progress)

    def compute(self, images: Dataset, rows: np.ndarray, progress: Progress) -> None:
        """Fill the cache. This is most of a run's time, and later stages then find the features there."""
        for _ in self.grids(images, rows, progress.part(0, 1, "Looking at each photograph")):
            pass

    def sample(self, images: Dataset, rows: np.ndarray, seed: int) -> np.ndarray:
        """(n, layers, D): patches drawn evenly from these images, in random order."""
        generator, each = np.random.default_rng(seed), _MOST_PATCHES // len(rows)
        drawn = []
        for grid in self.grids(images, rows):
            patches = grid.reshape(-1, *grid.shape[2:])
            drawn.append(patches[generator.permutation(len(patches))[:each]])
        return generator.permutation(np.concatenate(drawn))


def size_of_area(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """A size in the same proportions, with about this many pixels."""
    scale = math.sqrt(pixels / math.prod(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _load(name: str, device: torch.device, progress: Progress) -> "Encoder":
    # timm takes seconds to import, and tables do without it.
    from core.models.pretrained.encoder import Encoder

    return Encoder.load(name, device, progress)
