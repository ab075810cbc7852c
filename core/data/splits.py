"""The one way to deal examples into folds. Related examples always land in the same one."""

import warnings

import numpy as np

from core.base.errors import InputError


def assign_folds(groups: np.ndarray, folds: int, seed: int, kinds: np.ndarray | None = None) -> np.ndarray:
    """(N,) fold numbers, from a group number for each example. With `kinds`, each fold gets its share of each kind."""
    distinct, groups = np.unique(groups, return_inverse=True)
    if len(distinct) < folds:
        raise InputError(f"There are only {len(distinct)} unrelated examples, too few to split into {folds} folds.")
    shuffled = np.random.default_rng(seed).permutation(len(distinct))[groups]
    # scikit-learn takes a second to import, and refuses kinds that are all rarer than the folds are many.
    if kinds is None or np.unique(kinds, return_counts=True)[1].max() < folds:
        return shuffled % folds
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    if len(distinct) == len(groups):
        splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(kinds, kinds)
    else:
        splits = StratifiedGroupKFold(folds).split(kinds, kinds, shuffled)
    assigned = np.empty(len(groups), np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, members) in enumerate(splits):
            assigned[members] = fold
    # A few large groups can all suit the same folds best, and leave another empty.
    return assigned if len(np.unique(assigned)) == folds else shuffled % folds
