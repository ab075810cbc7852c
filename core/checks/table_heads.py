"""Out-of-fold class probabilities for the rows of tables. Smooth boundaries suit a kernel, and sharp ones a forest."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from core.base.progress import Progress
from core.data.splits import assign_folds
from core.data.tables.table import DAY, Column, Table
from core.training.heads import as_probabilities, heads_for

# Round numbers, tried on the tuning tables that docs/figures.md names and not swept.
_FOLDS, _TREES, _LEAF, _ROWS_A_TREE = 5, 60, 3, 10_000
_MOST_CATEGORIES = 30
_MOST_FOR_KERNEL = 12_000
_FARTHEST = 4.0
"""In standard deviations."""
_FOREST_SHARES = np.linspace(0, 1, 5)


def table_features(tables: list[Table]) -> np.ndarray:
    """(N, D) for the rows of all the tables in turn, standardised. Gaps are filled, and marked in a column each."""
    by_name = [{column.name: column for column in table.features} for table in tables]
    shared = [name for name in by_name[0] if all(name in columns for columns in by_name)]
    pieces = [_encoded([columns[name] for columns in by_name]) for name in shared]
    return np.hstack([np.empty((sum(map(len, tables)), 0)), *pieces], dtype=np.float32)


def out_of_fold_rows(
    x: np.ndarray, labels: np.ndarray, classes: int, groups: np.ndarray, seed: int, progress: Progress
) -> np.ndarray:
    """(N, K): the blend of the two heads that predicts the given labels best."""
    given = np.eye(classes, dtype=np.float32)[labels]
    forest = _forest_votes(x, labels, classes, groups, seed, progress)
    if len(x) > _MOST_FOR_KERNEL:
        return as_probabilities(forest, labels)
    kernel = np.empty_like(forest)
    for members, head in heads_for(x / np.float32(np.sqrt(x.var(0).sum())), groups, seed):
        kernel[members] = head.left_out(given[members])
    blends = [share * forest + (1 - share) * kernel for share in _FOREST_SHARES]
    return as_probabilities(min(blends, key=lambda scores: np.square(scores - given).sum()), labels)


def _encoded(columns: list[Column]) -> np.ndarray:
    if columns[0].kind == "category":
        cells = np.concatenate([np.array([*column.categories, ""], object)[column.values] for column in columns])
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        return codes[:, None] == commonest[counts[commonest] < len(cells)]
    values = np.concatenate([column.values for column in columns]).astype(np.float64)
    gaps = np.isnan(values)
    values[gaps] = 0 if gaps.all() else np.median(values[~gaps])
    views = [values, values % DAY] if columns[0].kind == "date" else [values]
    encoded = [((view - view.mean()) / view.std()).clip(-_FARTHEST, _FARTHEST) for view in views if np.ptp(view)]
    if gaps.any() and not gaps.all():
        encoded.append(gaps)
    return np.reshape(encoded, (len(encoded), len(values))).T


def _forest_votes(
    x: np.ndarray, labels: np.ndarray, classes: int, groups: np.ndarray, seed: int, progress: Progress
) -> np.ndarray:
    # Dealing groups by class takes minutes for a large table, whose folds are even enough by chance.
    folds = assign_folds(groups, _FOLDS, seed, labels if len(x) <= _MOST_FOR_KERNEL else None)
    votes = np.zeros((len(x), classes), np.float32)
    for fold in range(_FOLDS):
        progress(fold / _FOLDS)
        seen, unseen = folds != fold, np.flatnonzero(folds == fold)
        rows = min(int(seen.sum()), _ROWS_A_TREE)
        forest = RandomForestClassifier(_TREES, min_samples_leaf=_LEAF, max_samples=rows, random_state=seed)
        forest.fit(x[seen], labels[seen])
        votes[np.ix_(unseen, forest.classes_)] = forest.predict_proba(x[unseen])
    return votes
