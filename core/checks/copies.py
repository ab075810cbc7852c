"""Which copies are a problem, and which one of each set to keep."""

from typing import NamedTuple

import numpy as np

from core.checks.labels import differing


class Copies(NamedTuple):
    """(N,) each."""

    copy_of: np.ndarray
    """For each of a set of copies, the position of the one to keep. Otherwise −1."""
    leak: np.ndarray
    conflicting: np.ndarray


def sort_out_copies(
    copies: np.ndarray, parts: np.ndarray, labels: np.ndarray, junk: np.ndarray, flaws: list[np.ndarray]
) -> Copies:
    """The one to keep is in the earliest part, so that training data stays and tests get honest.

    copies: a number that an example shares with its copies.
    junk: what is listed to be left out anyway. It makes no duplicate of the one sound image that it is a copy of.
    flaws: what else speaks against keeping an example, the weightiest first.
    """
    leak = differing(parts, copies)
    listed = leak | (np.bincount(copies, ~junk)[copies] > 1)
    order = np.lexsort((*flaws[::-1], junk, parts, copies))
    _, firsts = np.unique(copies[order], return_index=True)
    kept = np.zeros(copies.max() + 1, np.int64)
    kept[copies[order[firsts]]] = order[firsts]
    return Copies(np.where(listed, kept[copies], -1), leak, listed & differing(labels, copies))


def intended_copies(near: np.ndarray, groups: np.ndarray, parts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N,): near copies that the user has put in one group, class and part, such as the exposures of one shot."""
    return ~(differing(groups, near) | differing(parts, near) | differing(labels, near))
