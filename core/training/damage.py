"""Everyday damage to images: what a poor camera, poor light or careless handling does."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from core.data.images.levels import as_bytes


@dataclass(frozen=True)
class Damage:
    name: str
    apply: Callable[[Tensor, float, torch.Generator], Tensor]
    """(images (N, C, H, W) in [0, 1], strength, a generator on the CPU) -> images, not yet clipped."""
    strengths: tuple[float, ...]
    """Mild, clear and strong. Round figures, meant to leave a picture recognisable at the strongest."""
    describe: Callable[[float], str]

    def __call__(self, images: Tensor, strength: float, generator: torch.Generator) -> Tensor:
        return self.apply(images, strength, generator).clamp(0, 1)


def _noise(images: Tensor, deviation: float, generator: torch.Generator) -> Tensor:
    return images + deviation * torch.randn(images.shape, generator=generator).to(images.device)


def _blur(images: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """Gaussian. Its deviation in pixels is `strength` for a side of 32, and grows with the root of the side."""
    deviation = strength * math.sqrt(min(images.shape[2:]) / 32)
    reach = math.ceil(3 * deviation)
    kernel = (-(torch.arange(-reach, reach + 1).to(images) ** 2) / (2 * deviation**2)).softmax(0)
    planes = functional.pad(images.flatten(0, 1)[:, None], (reach,) * 4, mode="replicate")
    planes = functional.conv2d(functional.conv2d(planes, kernel.view(1, 1, -1, 1)), kernel.view(1, 1, 1, -1))
    return planes.reshape(images.shape)


def _jpeg(images: Tensor, quality: float, generator: torch.Generator) -> Tensor:
    def compressed(pixels: np.ndarray) -> np.ndarray:
        stream = io.BytesIO()
        Image.fromarray(pixels).save(stream, "jpeg", quality=int(quality))
        return np.asarray(Image.open(stream))

    pixels = as_bytes(images)
    if pixels.shape[1] == 3:
        saved = np.stack([compressed(image) for image in pixels.transpose(0, 2, 3, 1)]).transpose(0, 3, 1, 2)
    else:
        saved = np.stack([compressed(plane) for image in pixels for plane in image]).reshape(pixels.shape)
    return torch.tensor(saved).to(images) / 255


def _brighter(images: Tensor, added: float, generator: torch.Generator) -> Tensor:
    return images + added


def _darker(images: Tensor, share: float, generator: torch.Generator) -> Tensor:
    return images * share


def _contrast(images: Tensor, share: float, generator: torch.Generator) -> Tensor:
    return images.mean((1, 2, 3), keepdim=True).lerp(images, share)


def _turn(images: Tensor, degrees: float, generator: torch.Generator) -> Tensor:
    """Left or right at random. The corners are filled from the edges."""
    signs = 2 * torch.randint(2, (len(images),), generator=generator).to(images) - 1
    angles, aspect = math.radians(degrees) * signs, images.shape[2] / images.shape[3]
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    matrices = torch.stack([cos, -sin * aspect, zero, sin / aspect, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


DAMAGES = (
    Damage("noise", _noise, (0.04, 0.08, 0.16), lambda deviation: f"{255 * deviation:.0f} of 255 levels"),
    Damage("blur", _blur, (0.5, 1.0, 1.5), lambda strength: f"width {strength:g}"),
    Damage("JPEG", _jpeg, (75, 40, 15), lambda quality: f"quality {quality:g}"),
    Damage("brightness", _brighter, (0.1, 0.2, 0.3), lambda added: f"{255 * added:.0f} levels added"),
    Damage("darkness", _darker, (0.7, 0.5, 0.3), lambda share: f"{share:.0%} left"),
    Damage("low contrast", _contrast, (0.7, 0.5, 0.3), lambda share: f"{share:.0%} left"),
    Damage("turning", _turn, (5, 10, 20), lambda degrees: f"{degrees:g} degrees"),
)
