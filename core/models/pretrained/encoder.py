"""Features of photographs from a frozen pretrained network, computed once for each image."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor
from torch.nn import functional

from core.base.cache import read_cached, write_cached
from core.base.errors import InputError
from core.base.progress import SILENT, Progress
from core.models.pretrained.download import build, find_pretrained
from core.models.pretrained.names import DEFAULT_ENCODER
from core.training.features import patch_features, size_near, whole_features
from core.training.loop import reduced_precision

Size = tuple[int, int]
"""Height and width, in pixels."""

_CACHE = "features"
_PIXELS_A_BATCH = {"cpu": 8 * 224**2, "cuda": 128 * 224**2}
_LOOKED_UP_TOGETHER = 64
_PATCH_DEPTHS = (0.75, 0.9)
"""How far up a transformer patches are read. DINOv2-S's blocks 9 and 11 together found more defects than any one."""


class Encoder:
    """Images are (N, C, H, W), grey or colour, as in a Dataset. The network is built only if the cache lacks one."""

    def __init__(self, name: str, device: torch.device, progress: Progress = SILENT) -> None:
        self.name, self.device = name, device
        self._found = find_pretrained(name, progress)
        with self._found.weights.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()

    @classmethod
    def load(
        cls, name: str = DEFAULT_ENCODER, device: torch.device | str = "cpu", progress: Progress = SILENT
    ) -> "Encoder":
        """Raises EncoderUnavailable if the weights would have to be downloaded, and cannot be."""
        return cls(name, torch.device(device), progress)

    @property
    def is_published(self) -> bool:
        """Whether its name finds it on any machine, as a folder's does not."""
        return timm.is_model(self._found.architecture)

    @cached_property
    def network(self) -> Any:
        return build(self._found).requires_grad_(False).to(self.device)

    def describe(self, x: np.ndarray, side: int | Size = 168, progress: Progress = SILENT) -> np.ndarray:
        """(N, D) float32, from each image resized to a square, or to this height and width.

        A transformer's class token and its mean patch token stand side by side, each of unit length. Other networks
        give their pooled features, of unit length.
        """
        size = (side, side) if isinstance(side, int) else side
        rows = self._cached("whole", self._whole, x, [size] * len(x), progress)
        return np.array(list(rows), np.float32)

    def patches(
        self, x: Sequence[np.ndarray] | np.ndarray, sizes: Sequence[Size], progress: Progress = SILENT
    ) -> Iterator[np.ndarray]:
        """For each image in turn, resized to about its own of `sizes`: (rows, columns, layers, D) float16.

        A transformer gives two layers, and other networks one. Each D numbers have unit length.
        """
        return self._cached(f"patches {_PATCH_DEPTHS}", self._patches, x, sizes, progress)

    def prepared(self, x: Tensor, size: Size) -> Tensor:
        """Images (B, C, H, W) in [0, 1] as the network takes them: in colour, near this size, and normalised."""
        if x.shape[1] not in (1, 3):
            raise InputError(f"Pretrained features need grey or colour images, and these have {x.shape[1]} channels.")
        size, settings = size_near(self.network, size), self.network.pretrained_cfg
        if x.shape[2:] != size:
            x = functional.interpolate(x, size, mode="bicubic", antialias=True).clamp(0, 1)
        mean, std = (x.new_tensor(settings[name])[:, None, None] for name in ("mean", "std"))
        return (x - mean) / std

    def _whole(self, x: Tensor) -> Tensor:
        return whole_features(self.network, x)

    def _patches(self, x: Tensor) -> Tensor:
        if not hasattr(self.network, "forward_intermediates"):
            raise InputError(f"timm gives no patch features for {self.name}. Try {DEFAULT_ENCODER}.")
        return torch.stack(patch_features(self.network, x, _PATCH_DEPTHS), 1).permute(0, 3, 4, 1, 2).half()

    def _cached(
        self,
        kind: str,
        compute: Callable[[Tensor], Tensor],
        x: Sequence[np.ndarray] | np.ndarray,
        sizes: Sequence[Size],
        progress: Progress,
    ) -> Iterator[np.ndarray]:
        """Only a few dozen images' features are held at a time."""
        for start in range(0, len(x), _LOOKED_UP_TOGETHER):
            members = range(start, min(start + _LOOKED_UP_TOGETHER, len(x)))
            keys = {member: self._key(kind, x[member], sizes[member]) for member in members}
            found = {member: kept["features"] for member in members if (kept := read_cached(_CACHE, keys[member]))}
            for batch in self._batches([member for member in members if member not in found], sizes):
                progress((start + len(found)) / len(x))
                images = torch.tensor(np.stack([x[member] for member in batch]), device=self.device)
                images = images / 255 if images.dtype == torch.uint8 else images
                with torch.no_grad(), reduced_precision(self.network):
                    features = compute(self.prepared(images, sizes[batch[0]])).cpu().numpy()
                for member, own in zip(batch, features, strict=True):
                    found[member] = own
                    write_cached(_CACHE, keys[member], {"features": own})
            progress(members.stop / len(x))
            yield from (found[member] for member in members)

    def _key(self, kind: str, image: np.ndarray, size: Size) -> str:
        pixels = hashlib.sha256(image.tobytes()).hexdigest()
        return f"{self.digest} {kind} {size[0]} {size[1]} {image.shape} {pixels}"

    def _batches(self, members: list[int], sizes: Sequence[Size]) -> Iterator[list[int]]:
        for size, group in groupby(sorted(members, key=sizes.__getitem__), sizes.__getitem__):
            alike, most = list(group), max(1, _PIXELS_A_BATCH[self.device.type] // math.prod(size))
            yield from (alike[start : start + most] for start in range(0, len(alike), most))
