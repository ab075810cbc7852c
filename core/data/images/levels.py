"""Pixels between their two forms: bytes from 0 to 255, and floats from 0 to 1."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def as_bytes(pixels: "np.ndarray | Tensor") -> np.ndarray:
    """The nearest of the 256 levels. Bytes stay as they are."""
    values = pixels if isinstance(pixels, np.ndarray) else pixels.detach().cpu().numpy()
    return values if values.dtype == np.uint8 else np.rint(values.clip(0, 1) * 255).astype(np.uint8)


def as_floats(pixels: np.ndarray) -> np.ndarray:
    """Bytes as float32. Floats stay as they are."""
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels
