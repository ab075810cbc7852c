"""The patch generator and its discriminator. A width of 32 gives the paper's sizes."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.augmentation.regions import crop, inside

CONTEXT_SIDE = 32
"""To inpaint, the generator sees the mask's surroundings at this size. A round number, with no recorded tuning."""


def resize(images: Tensor, size: int | tuple[int, ...]) -> Tensor:
    size = (size, size) if isinstance(size, int) else size
    if images.shape[-1] >= size[-1]:
        return functional.adaptive_avg_pool2d(images, size)  # type: ignore[arg-type]
    return functional.interpolate(images, size, mode="bilinear")


def _convolution(inputs: int, outputs: int, stride: int, normalise: bool = False) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    # Without it the signal fades through seven plain layers, and a short training never starts.
    nn.init.kaiming_normal_(layer.weight, 0.2)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs) if normalise else nn.Identity(), nn.LeakyReLU(0.2))


class Generator(nn.Module):
    """decoder(encoder(M⊙x)): four halvings and two doublings, so a 512-pixel image gives a 128-pixel drawing."""

    def __init__(self, shape: tuple[int, ...], width: int, inpaints: bool) -> None:
        super().__init__()
        self.inpaints = inpaints
        seen = (CONTEXT_SIDE, CONTEXT_SIDE) if inpaints else shape[1:]
        self.size = tuple(4 * math.ceil(side / 16) for side in seen)
        self.encoder = nn.Sequential(
            _convolution(shape[0], width, 2),
            _convolution(width, 2 * width, 2),
            _convolution(2 * width, 4 * width, 2),
            _convolution(4 * width, 16 * width, 2),
        )
        self.decoder = nn.Sequential(
            nn.Upsample(scale_factor=2),
            _convolution(16 * width, 4 * width, 1),
            nn.Upsample(scale_factor=2),
            _convolution(4 * width, 2 * width, 1),
            nn.Conv2d(2 * width, shape[0], 3, padding=1),
            nn.Sigmoid(),
        )

    def forward(self, images: Tensor, corners: Tensor, side: int) -> Tensor:
        """Drawings (B, C, *size) in [0, 1] for the squares at these corners, whose pixels it never sees."""
        masked = images.masked_fill(inside(images, corners, side, side), 0)
        if self.inpaints:
            masked = resize(crop(masked, corners - side // 2, 2 * side), CONTEXT_SIDE)
        return self.decoder(self.encoder(2 * masked - 1)).float()

    def target(self, images: Tensor, corners: Tensor, side: int) -> Tensor:
        """What it should draw: the hidden square, or the whole image in small."""
        return resize(crop(images, corners, side) if self.inpaints else images, self.size)


def build_discriminator(channels: int, size: tuple[int, ...], width: int) -> nn.Module:
    """Drawings (B, C, *size) -> the logit (B, 1) that they are real."""
    return nn.Sequential(
        _convolution(channels, 2 * width, 2, normalise=True),
        _convolution(2 * width, 4 * width, 2, normalise=True),
        _convolution(4 * width, 8 * width, 1, normalise=True),
        nn.Flatten(),
        nn.Linear(8 * width * math.prod(size) // 16, 1),
    )


def mean_colour(images: Tensor, corners: Tensor, side: int) -> Tensor:
    """(B, C, 1, 1): the mean of what the mask leaves of each image. It is the fill that the generator must beat."""
    visible = ~inside(images, corners, side, side)
    return torch.sum(images * visible, (2, 3), keepdim=True) / visible.sum((2, 3), keepdim=True)
