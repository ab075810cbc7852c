"""Splits that keep related images together and give every fold its share of each kind."""

import numpy as np

from core.base.errors import InputError


def kinds_of(labels: np.ndarray) -> np.ndarray:
    """(N,): an image's class; or for masks, whether its labelled regions are absent, small or large."""
    if labels.ndim == 1:
        return labels
    return np.digitize(((labels > 0) & (labels < 255)).mean((1, 2)), [1e-9, 0.02])


def assign_folds(kinds: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """(N,) fold numbers. Groups, largest first, each go to the fold that has least of what they hold."""
    group_of = np.arange(len(kinds)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group_of)
    if len(sizes) < folds:
        what = "images" if groups is None else "groups of related images"
        raise InputError(f"There are only {len(sizes)} {what}, too few to split into {folds} folds.")
    members = np.split(kinds[np.argsort(group_of, kind="stable")], np.cumsum(sizes)[:-1])
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    totals = np.bincount(kinds)
    held, filled = np.zeros((folds, len(totals))), np.zeros(folds)
    fold_of = np.empty(len(sizes), np.int64)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        own = members[group]
        fold_of[group] = fold = np.lexsort((filled, (held[:, own] / totals[own]).sum(1), filled > 0))[0]
        np.add.at(held[fold], own, 1)
        filled[fold] += len(own)
    return fold_of[group_of]
