"""Features of images that need no network: which way the edges run, how coarse the texture is, and the colours."""

import numpy as np

from core.data.images.levels import as_floats
from core.data.near_copies import shrunk
from core.models.pretrained.names import is_photographs

_DIRECTIONS = 12
_LEVELS = 4
_VALUES_TOGETHER = 2**21


def plain_features(x: np.ndarray) -> np.ndarray:
    """(N, D) from images (N, C, H, W). Each kind of feature varies by the same amount over the set."""
    step = max(1, _VALUES_TOGETHER // x[0].size)
    pieces = [_kinds(as_floats(x[start : start + step])) for start in range(0, len(x), step)]
    kinds = [np.concatenate(kind) for kind in zip(*pieces, strict=True)]
    return np.hstack([kind / max(np.sqrt(kind.var(0).sum()), 1e-9) for kind in kinds]).astype(np.float32)


def _kinds(images: np.ndarray) -> list[np.ndarray]:
    small, grey = shrunk(images, 32), images.mean(1, keepdims=True)
    if is_photographs(images.shape[1:]):
        textures = [_edges(shrunk(grey, side), 1, strengths=True) for side in (96, 48, 24)]
        kinds = [_edges(small.mean(1, keepdims=True), 3), np.hstack(textures), _colours(small)]
    else:
        kinds = [_edges(small.mean(1, keepdims=True), 7), shrunk(small, 14)]
    return [kind.reshape(len(images), -1) for kind in kinds]


def _edges(grey: np.ndarray, cells: int, strengths: bool = False) -> np.ndarray:
    """Histograms of oriented gradients (Dalal and Triggs, 2005) in cells × cells places, under a square root."""
    padded = np.pad(grey, ((0, 0), (0, 0), (1, 1), (1, 1)), "edge")
    down, across = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1], padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    length = np.hypot(down, across)
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)[:, None, None]
    # Each direction takes the gradients that lie within one step of it.
    along = np.maximum(down * np.sin(angles) + across * np.cos(angles) - length * np.cos(angles[1]), 0)
    found = shrunk(along, cells).reshape(len(grey), -1)
    found /= found.sum(1, keepdims=True) + 1e-9
    if strengths:
        bounds = np.geomspace(0.004, 0.25, 7, dtype=np.float32)[:, None, None]
        found = np.hstack([found, (length > bounds).mean((2, 3), dtype=np.float32) / 4])
    return np.sqrt(found)


def _colours(images: np.ndarray) -> np.ndarray:
    """The square root of a histogram of _LEVELS³ colours, or of as many greys."""
    count, channels = images.shape[:2]
    levels = _LEVELS if channels == 3 else _LEVELS**2
    steps = np.minimum(images * levels, levels - 1).astype(np.int64).reshape(count, channels, -1)
    bins = np.ravel_multi_index(tuple(steps.transpose(1, 0, 2)), [levels] * channels)
    return np.sqrt([np.bincount(each, minlength=levels**channels) / each.size for each in bins])
