"""How well the error maps find the defects that masks mark."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.data.images.masks import IGNORE

_STEPS_A_DOUBLING = 128
_DOUBLINGS = 32
"""Errors are counted in bins 0.5% wide, from 2⁻¹⁶ to 2¹⁶, so that memory does not grow with the images."""


def pixel_auc(maps_and_masks: Iterable[tuple[Tensor, np.ndarray]]) -> float | None:
    """The chance that a defect's pixel has a larger error than a sound one; None unless there are both.

    Each map (h, w) is stretched over its mask (H, W), in which 0 is sound.
    """
    bins = _STEPS_A_DOUBLING * _DOUBLINGS
    sound, defective = np.zeros(bins), np.zeros(bins)
    for errors, mask in maps_and_masks:
        stretched = functional.interpolate(errors[None, None], mask.shape, mode="bilinear")[0, 0]
        places = (stretched.log2() * _STEPS_A_DOUBLING + bins / 2).clamp(0, bins - 1).to(torch.int64).cpu().numpy()
        sound += np.bincount(places[mask == 0], minlength=bins)
        defective += np.bincount(places[(mask != 0) & (mask != IGNORE)], minlength=bins)
    if not (sound.any() and defective.any()):
        return None
    return float(defective @ (sound.cumsum() - sound / 2) / (defective.sum() * sound.sum()))
