"""Images that resemble nothing else in their set, by a pretrained network's features."""

import numpy as np

FEWEST = 20
# Chosen on the tuning sets that docs/figures.md names.
_NEIGHBOURS, _SHARE_OF_SET = 10, 0.02
"""So many of the nearest images count, or this share if that is more. A few strangers then do not hide each other."""
_OFF, _OFF_IF_UNIFORM = 0.43, 0.6
"""Shares of the median likeness. The second holds in a set whose images are all much alike."""
_DEVIATIONS = 8
_LEAST_LIKENESS = 0.3
"""Below this median, the images have no topic in common."""
_MOST_COMPARED, _ROWS_TOGETHER = 5000, 1000


def off_topic(features: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray | None:
    """(N,), for images of which none is a copy of another. None if the set is too varied to tell."""
    found = _likeness(_first_token(features), labels, seed)
    lower, median = np.quantile(found, [0.25, 0.5])
    if median < _LEAST_LIKENESS:
        return None
    return found < np.clip(median - _DEVIATIONS * (median - lower), _OFF * median, _OFF_IF_UNIFORM * median)


def _first_token(features: np.ndarray) -> np.ndarray:
    """A transformer's class token, which says more of the subject than its mean patch does. Others have one token."""
    half = features[:, : features.shape[1] // 2]
    return half if np.allclose(np.linalg.norm(half, axis=1), 1, atol=0.01) else features


def _likeness(features: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """(N,): the mean cosine to the nearest others. A small class looks to no more of them than half its size."""
    compared = np.random.default_rng(seed).permutation(len(features))[:_MOST_COMPARED]
    most = min(max(_NEIGHBOURS, round(_SHARE_OF_SET * len(compared))), len(compared) // 4)
    counts = np.bincount(labels[compared] + 1, minlength=labels.max() + 2)[labels + 1]
    wanted = np.clip(counts // 2, 1, most)
    found = np.empty(len(features))
    for start in range(0, len(features), _ROWS_TOGETHER):
        rows = np.arange(start, min(start + _ROWS_TOGETHER, len(features)))
        cosines = features[rows] @ features[compared].T
        cosines[rows[:, None] == compared] = -1
        nearest = -np.sort(np.partition(-cosines, most, axis=1)[:, :most], axis=1)
        found[rows] = nearest.cumsum(1)[np.arange(len(rows)), wanted[rows] - 1] / wanted[rows]
    return found
