"""Each label's chance of being wrong, and the class to suggest in its place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from core.training.label_noise import NoiseModel, chance_wrong, skill, strength

FEWEST_A_CLASS = 5
"""Distinct examples. A head cannot learn a class from fewer, so it would dispute them all."""
_RARE_SHARE, _NEVER_RARE = 0.1, 50
"""A class is also rare below this share of the median class, unless it has this many examples. Round numbers."""
_WEAK = 0.5

Heads = Callable[[np.ndarray, np.ndarray, int], np.ndarray]
"""Positions (n,), their labels and the number of classes -> out-of-fold probabilities (n, K)."""


class Doubts(NamedTuple):
    chance: np.ndarray
    """(N,), or NaN."""
    suggested: np.ndarray
    """(N,), or −1."""
    why_not: str = ""
    """Why no label was judged, or why few mistakes can have been found."""

    @classmethod
    def none(cls, count: int, why: str) -> "Doubts":
        return cls(np.full(count, np.nan), np.full(count, -1), why)


def doubt_labels(labels: np.ndarray, copies: np.ndarray, heads: Heads, *, pretrained: bool = False) -> Doubts:
    """labels: (N,), with −1 for none. copies: (N,), a number that an example shares with its copies."""
    if labels.max() < 0:
        return Doubts.none(len(labels), "there are no labels")
    classes = np.flatnonzero(_class_sizes(labels, copies) >= FEWEST_A_CLASS)
    if len(classes) < 2:
        return Doubts.none(len(labels), f"it takes two classes with {FEWEST_A_CLASS} different examples each")
    judged = np.flatnonzero(np.isin(labels, classes))
    given = np.searchsorted(classes, labels[judged])
    out_of_fold = heads(judged, given, len(classes))
    posterior = NoiseModel.fit(out_of_fold, given, sees_as_people=pretrained).posterior(out_of_fold, given)
    _settle_conflicts(posterior, given, copies[judged])
    chances = chance_wrong(posterior, given)
    chance, suggested, _ = Doubts.none(len(labels), "")
    # All that is known of a rare class's labels is how often the others are wrong.
    chance[labels >= 0] = chances.mean()
    chance[judged] = chances
    posterior[np.arange(len(given)), given] = -1
    suggested[judged] = classes[posterior.argmax(1)]
    if min(strength(out_of_fold), skill(out_of_fold, given)) < _WEAK:
        return Doubts(chance, suggested, "the classes are hard to tell apart, so most wrong labels would be missed")
    return Doubts(chance, suggested)


def rare_classes(labels: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """The numbers of the classes that have too few examples to learn from, beside others that have more."""
    sizes = _class_sizes(labels, copies)
    if not sizes.any():
        return np.zeros(0, np.int64)
    least = np.clip(_RARE_SHARE * np.median(sizes[sizes > 0]), FEWEST_A_CLASS, _NEVER_RARE)
    return np.flatnonzero((sizes > 0) & (sizes < min(least, sizes.max() / 2)))


def _class_sizes(labels: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Copies count once."""
    return np.bincount(np.unique(np.stack([labels, copies])[:, labels >= 0], axis=1)[0])


def _settle_conflicts(posterior: np.ndarray, labels: np.ndarray, copies: np.ndarray) -> None:
    """Copies have one true class. Where their labels differ, they share the mean of their posteriors."""
    members = np.flatnonzero(differing(labels, copies))
    _, sets, sizes = np.unique(copies[members], return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), posterior.shape[1]))
    np.add.at(sums, sets, posterior[members])
    posterior[members] = (sums / sizes[:, None])[sets]


def differing(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """(N,): whether the values of an example and its copies are not all the same. −1 is no value."""
    numbers = np.unique(np.stack([copies, values])[:, values >= 0], axis=1)[0]
    return np.isin(copies, numbers[1:][np.diff(numbers) == 0])
