"""Images that do not belong to their set, by a pretrained network's features.

A stray resembles nothing else. An island is a few images that resemble only each other, and lie in all the classes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FEWEST = 20
# Chosen on the tuning sets that docs/figures.md names. Each limit is a share of the set's median.
_NEIGHBOURS = 10
_STRAY, _STRAY_IF_UNIFORM = 0.41, 0.6
"""The second holds in a set whose images are all much alike."""
_DEVIATIONS = 8
_DOUBTFUL = 0.62
_MOST_DOUBTFUL, _MOST_DOUBTFUL_SHARE = 40, 0.07
"""So many get a closer look, or this share of the set if that is more."""
_ISLAND_SHARE = 0.05
"""The largest island, as a share of the set."""
_ISLAND_NEAR, _ISLAND_FAR = 0.8, 0.5
_LEAST_LIKENESS = 0.3
"""Below this median, the images have no topic in common."""
_MOST_COMPARED, _ROWS_TOGETHER = 5000, 1000


class _Likeness(NamedTuple):
    """(n,) each."""

    near: np.ndarray
    """The mean cosine to the nearest others. A small class looks to no more of them than half its size."""
    far: np.ndarray
    """The cosine to the nearest image beyond the largest island."""
    spread: np.ndarray
    """The share of the set that lies in the classes of the nearest others, or 0 if they are of one class."""


def off_topic(
    features: np.ndarray, labels: np.ndarray, seed: int, look_closer: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """(N,), for images of which none is a copy of another. None if the set is too varied to tell.

    look_closer: positions -> the features of those images at a larger size, where a small subject is not overlooked.
    """
    own = np.arange(len(features))
    compared = np.random.default_rng(seed).permutation(own)[:_MOST_COMPARED]

    def likeness(values: np.ndarray, positions: np.ndarray) -> _Likeness:
        return _likeness(_first_token(values), positions, _first_token(features[compared]), compared, labels)

    near, far, spread = likeness(features, own)
    lower, median = np.quantile(near, [0.25, 0.5])
    if median < _LEAST_LIKENESS:
        return None
    island = (near > _ISLAND_NEAR * median) & (far < _ISLAND_FAR * np.median(far)) & (spread > 0.5)
    doubtful = np.argsort(near)[: max(_MOST_DOUBTFUL, round(_MOST_DOUBTFUL_SHARE * len(own)))]
    if len(doubtful := doubtful[near[doubtful] < _DOUBTFUL * median]):
        near[doubtful] = likeness(look_closer(doubtful), doubtful).near
    limit = np.clip(median - _DEVIATIONS * (median - lower), _STRAY * median, _STRAY_IF_UNIFORM * median)
    return island | (near < limit)


def _first_token(features: np.ndarray) -> np.ndarray:
    """A transformer's class token, which says more of the subject than its mean patch does. Others have one token."""
    half = features[:, : features.shape[1] // 2]
    return half if np.allclose(np.linalg.norm(half, axis=1), 1, atol=0.01) else features


def _likeness(
    tokens: np.ndarray, positions: np.ndarray, others: np.ndarray, compared: np.ndarray, labels: np.ndarray
) -> _Likeness:
    """Of the images at `positions`, to those at `compared`."""
    most = min(_NEIGHBOURS, len(compared) // 4)
    beyond = max(most, round(_ISLAND_SHARE * len(compared)))
    sizes = np.bincount(labels[compared] + 1, minlength=labels.max() + 2)
    pieces = []
    for start in range(0, len(tokens), _ROWS_TOGETHER):
        rows = positions[start : start + _ROWS_TOGETHER]
        cosines = tokens[start : start + _ROWS_TOGETHER] @ others.T
        cosines[rows[:, None] == compared] = -1
        order = np.argpartition(-cosines, beyond, axis=1)[:, : beyond + 1]
        order = np.take_along_axis(order, np.argsort(-np.take_along_axis(cosines, order, 1), axis=1), 1)
        nearest, each = np.take_along_axis(cosines, order, 1), np.arange(len(rows))
        wanted = np.clip(sizes[labels[rows] + 1] // 2, 1, most)
        met = np.zeros((len(rows), len(sizes)), bool)
        counted = np.take_along_axis(order, np.minimum(np.arange(most), wanted[:, None] - 1), 1)
        met[each[:, None], labels[compared[counted]] + 1] = True
        spread = np.where(met.sum(1) > 1, met @ sizes / len(compared), 0)
        pieces.append((nearest.cumsum(1)[each, wanted - 1] / wanted, nearest[:, -1], spread))
    return _Likeness(*map(np.concatenate, zip(*pieces, strict=True)))
