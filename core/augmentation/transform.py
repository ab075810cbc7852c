"""The batch transform that trains netassay's students, and that users take to their own training loop."""

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from core.augmentation.regions import Batch, cutmix, paste, paste_regions
from core.base.errors import InputError
from core.base.files import locate, write_whole
from core.base.formats import FORMATS, opening_stored, require_known_format


class PatchesAndLabels(nn.Module):
    """`images, soft_labels = transform(images, positions)`, in the manner of torchvision's `v2.CutMix`.

    `images` (B, C, H, W) are floats in [0, 1], before any normalisation, and `positions` (B,) are their places in the
    data. Patches and labels were made ahead, so a call only looks them up. The soft labels, (B, K) or (B, K, H, W), go
    straight to `cross_entropy`. After `eval()` it leaves images as they are.
    """

    soft_labels: Tensor
    patches: Tensor | None
    corners: Tensor | None
    brightness: Tensor | None
    """Each image's mean. The first batch is checked against it, since wrong positions would give wrong labels."""

    def __init__(
        self,
        soft_labels: np.ndarray | Tensor,
        patches: np.ndarray | Tensor | None = None,
        corners: np.ndarray | Tensor | None = None,
        generated_share: float = 0.0,
        real_share: float = 0.0,
        image_shape: tuple[int, ...] = (),
        brightness: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        arrays = {"soft_labels": soft_labels, "patches": patches, "corners": corners, "brightness": brightness}
        for name, value in arrays.items():
            self.register_buffer(name, None if value is None else torch.as_tensor(value))
        self.generated_share, self.real_share = float(generated_share), float(real_share)
        self.image_shape = tuple(map(int, image_shape))
        self._checked = False

    def forward(self, images: Tensor, positions: Tensor) -> Batch:
        self._check(images, positions)
        targets = self.soft_labels[positions].float()
        if not self.training:
            return images, targets
        if self.patches is not None and self.corners is not None:
            views = torch.randint(self.patches.shape[1], (len(images),), device=images.device)
            skipped = torch.rand(len(images), 1, device=images.device) >= self.generated_share
            # An image that gets no patch has it moved beyond the border.
            corners = self.corners[positions, views].masked_fill(skipped, -self.patches.shape[-1])
            images = paste(images, self.patches[positions, views].to(images.dtype) / 255, corners)
        if self.real_share and targets.ndim == 4:
            return paste_regions(images, targets, self.real_share)
        if self.real_share and float(torch.rand(())) < self.real_share:
            return cutmix(images, targets)
        return images, targets

    def _check(self, images: Tensor, positions: Tensor) -> None:
        if self.brightness is None or self._checked:
            return
        if not images.is_floating_point() or images.shape[1:] != self.image_shape:
            raise InputError(
                f"The transform takes batches of float images of shape {self.image_shape}, "
                f"and got {images.dtype} of shape {tuple(images.shape)}."
            )
        # A round tolerance, of about two and a half levels in 255.
        if (images.mean((1, 2, 3)) - self.brightness[positions]).abs().mean() > 0.01:
            raise InputError(
                "These are not the images that the transform has at these positions. Give them in [0, 1], before "
                "other transforms, and numbered in the order of the run's data."
            )
        self._checked = True

    def save(self, path: Path) -> None:
        arrays = {name: value.cpu().numpy() for name, value in self.named_buffers()}
        settings = {name: getattr(self, name) for name in ("generated_share", "real_share", "image_shape")}
        save_arrays(path, format=FORMATS["transform"], **arrays, **settings)

    @classmethod
    def load(cls, path: str | Path) -> "PatchesAndLabels":
        """Read the transform.npz of a run. Move the result to the images' device with `to`."""
        file = locate(path)
        with opening_stored(f"{file.name} is damaged, or is not the transform.npz of a run."):
            with np.load(file) as stored:
                fields = dict(stored)
            require_known_format("transform", fields.pop("format"), file.name)
            return cls(**fields)


def save_arrays(path: Path, **arrays: object) -> None:
    stream = io.BytesIO()
    np.savez_compressed(stream, **arrays)  # type: ignore[arg-type]
    write_whole(path, stream.getvalue())
