"""Blank, dark and blurred images. Each must be poor in itself, and far poorer than is usual for its set and class.

So a set of night skies or of soft X-rays comes out clean.
"""

from typing import NamedTuple

import numpy as np

from core.data.images.levels import as_floats

# Chosen on the tuning sets that docs/figures.md names. Each pair is the highest value that is poor in itself, and the
# highest share of the usual value.
_BLANK = (2.5 / 255, 0.1)
_DARK = (0.33, 0.36)
_BLURRED = (0.28, 0.42)
_FLAT = 0.3 / 255
"""So little contrast is blank even where it is usual."""
_FEWEST_FOR_USUAL = 10
_BLOCKS = 24
_GRAIN = 3 / 255
"""Rounding and JPEG leave this much fine detail even in a blurred image."""
_PIXELS_A_LAG = 64
"""Images of twice this side or more are judged over two pixels, so that being enlarged a little is no blur."""
_VALUES_TOGETHER = 2**19
"""Few enough to stay in the processor's cache."""


class Measures(NamedTuple):
    """(N,) each."""

    contrast: np.ndarray
    """The deviation among 24 × 24 blocks, in which a sensor's noise averages out."""
    brightness: np.ndarray
    """The level that the brightest hundredth of the image reaches."""
    sharpness: np.ndarray
    """How much of the strongest edges' contrast is reached within a pixel or two, in the most blurred direction."""


def measure(x: np.ndarray) -> Measures:
    """Of images (N, C, H, W)."""
    step = max(1, _VALUES_TOGETHER // x[0, 0].size)
    pieces = [_measure(x[start : start + step]) for start in range(0, len(x), step)]
    return Measures(*map(np.concatenate, zip(*pieces, strict=True)))


def poor_images(measures: Measures, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N,) each: blank, dark, blurred."""
    blank = _poor(measures.contrast, labels, *_BLANK) | (measures.contrast < _FLAT)
    dark = _poor(measures.brightness, labels, *_DARK)
    return blank, dark, _poor(measures.sharpness, labels, *_BLURRED) & ~blank & ~dark


def _poor(values: np.ndarray, labels: np.ndarray, highest: float, share: float) -> np.ndarray:
    usual = np.full(len(values), np.median(values))
    for label in np.flatnonzero(np.bincount(labels[labels >= 0]) >= _FEWEST_FOR_USUAL):
        members = labels == label
        usual[members] = np.minimum(usual[members], np.median(values[members]))
    return values < np.minimum(highest, share * usual)


def _measure(x: np.ndarray) -> Measures:
    count, _, height, width = x.shape
    values = as_floats(x)
    grey = values.mean(1)
    step = max(1, min(height, width) // _BLOCKS)
    starts = np.arange(0, height - step + 1, step), np.arange(0, width - step + 1, step)
    whole = grey[:, : len(starts[0]) * step, : len(starts[1]) * step]
    blocks = np.add.reduceat(np.add.reduceat(whole, starts[0], 1), starts[1], 2) / step**2
    spaced = max(1, step // 2)
    brightest = values[:, :, ::spaced, ::spaced].max(1).reshape(count, -1)
    return Measures(blocks.std((1, 2)), np.quantile(brightest, 0.99, axis=1), _sharpness(grey))


def _sharpness(grey: np.ndarray) -> np.ndarray:
    """The ratio of second differences over one lag and four. Their fourth powers weigh the sharpest places."""
    lag = 2 if max(grey.shape[1:]) >= 2 * _PIXELS_A_LAG else 1
    if min(grey.shape[1:]) <= 16 * lag:
        return np.ones(len(grey), np.float32)

    def bends(lines: np.ndarray, lag: int) -> np.ndarray:
        return np.abs(lines[..., 2 * lag :] + lines[..., : -2 * lag] - 2 * lines[..., lag:-lag])

    def norm(values: np.ndarray) -> np.ndarray:
        return np.square(np.square(values)).mean((1, 2)) ** 0.25 + 1e-6

    rows, columns = grey[:, :: lag + 1], grey[:, :, :: lag + 1].transpose(0, 2, 1)
    return np.minimum(
        *(norm(np.maximum(bends(lines, lag) - _GRAIN, 0)) / norm(bends(lines, 4 * lag)) for lines in (rows, columns))
    )
