"""Models made of a frozen pretrained encoder and a small top, which can be trained on features computed once."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.training.features import patch_features, whole_features
from core.training.loop import reduced_precision

_DEPTHS = (0.25, 0.5, 0.75)
"""On the tiles' training folds, DINOv2-S's blocks 3, 6 and 9 did as well as any others, for less time."""
# Chosen on the validation data that docs/figures.md names, from a few round values.
_HEAD_DROPOUT, _DECODER_DROPOUT = 0.5, 0.5


def fix_size(network: Any, size: tuple[int, ...]) -> None:
    """Resample a transformer's positions once. ONNX cannot do it on each pass."""
    from timm.models import VisionTransformer

    if isinstance(network, VisionTransformer):
        network.set_input_size((size[0], size[1]))


def _resizing(length: int, side: int) -> Tensor:
    """(side, length): antialiased bicubic resizing as a matrix, which every runtime computes alike."""
    return functional.interpolate(torch.eye(length)[None, None], (side, length), mode="bicubic", antialias=True)[0, 0]


class Trunk(nn.Module):
    """Images (B, C, H, W) in [0, 1] -> features (B, D), or if `dense` (B, D, rows, columns). It alters `network`."""

    down: Tensor
    across: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, shape: tuple[int, ...], size: tuple[int, int], dense: bool) -> None:
        super().__init__()
        network.reset_classifier(0)
        fix_size(network, size)
        self.network, self.size, self.dense = network.eval().requires_grad_(False), size, dense
        self.resizes = shape[1:] != size
        self.register_buffer("down", _resizing(shape[1], size[0]), persistent=False)
        self.register_buffer("across", _resizing(shape[2], size[1]).T.contiguous(), persistent=False)
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(network.pretrained_cfg[name]).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self._features(self._prepared(images))

    @torch.no_grad()
    def quickly(self, images: Tensor) -> Tensor:
        """In bfloat16 where that is faster, as the cached features are."""
        x = self._prepared(images)
        with reduced_precision(self.network):
            return self._features(x)

    def _prepared(self, images: Tensor) -> Tensor:
        if self.resizes:
            images = (self.down @ images @ self.across).clamp(0, 1)
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def _features(self, x: Tensor) -> Tensor:
        if self.dense:
            return torch.cat(patch_features(self.network, x, _DEPTHS), 1)
        return whole_features(self.network, x)


class Head(nn.Module):
    """(features (B, D), images) -> logits (B, K)."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.normalise = nn.BatchNorm1d(features, eps=1e-7, momentum=None)
        self.dropout = nn.Dropout(_HEAD_DROPOUT)
        self.linear = nn.Linear(features, classes)
        nn.init.zeros_(self.linear.weight)

    def forward(self, inputs: tuple[Tensor, Tensor]) -> Tensor:
        return self.linear(self.dropout(self.normalise(inputs[0])))


class Decoder(nn.Module):
    """(features (B, D, rows, columns), images) -> logits (B, K, H, W). The images sharpen outlines, at quarter size."""

    def __init__(self, features: int, channels: int, classes: int) -> None:
        super().__init__()
        width = max(16, 2 * classes)
        self.coarse = nn.Sequential(
            nn.BatchNorm2d(features, eps=1e-7, momentum=None),
            nn.Dropout2d(_DECODER_DROPOUT),
            nn.Conv2d(features, 2 * width, 1),
            nn.ReLU(),
            nn.Conv2d(2 * width, width, 3, padding=1, padding_mode="replicate"),
        )
        self.fine = nn.Sequential(nn.Conv2d(channels, width, 6, 4, 1), nn.BatchNorm2d(width))
        self.joint = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.ReLU())
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, inputs: tuple[Tensor, Tensor]) -> Tensor:
        features, images = inputs
        fine = self.fine(images)
        coarse = functional.interpolate(self.coarse(features), fine.shape[2:], mode="bilinear")
        logits = self.classify(coarse + self.joint(coarse + fine))
        return functional.interpolate(logits.contiguous(), images.shape[2:], mode="bilinear")


def build_top(features: int, channels: int, classes: int, dense: bool) -> nn.Module:
    return Decoder(features, channels, classes) if dense else Head(features, classes)


class OnEncoder(nn.Module):
    def __init__(self, trunk: Trunk, top: nn.Module) -> None:
        super().__init__()
        self.trunk, self.top = trunk, top

    def forward(self, images: Tensor) -> Tensor:
        return self.top((self.trunk(images), images))
