"""Which of a file's labels mean normal. Labels judge a detector, and never reach its features."""

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.dataset import Dataset
from core.data.names import name_key
from core.data.tables.table import Column, Table

_NORMAL_WORDS = {"normal", "good", "ok", "free", "inlier", "benign", "healthy", "nominal", "legitimate", "genuine"}
_NEGATIVES = {"0", "false", "no", "n", "negative"}
_POSITIVES = {"1", "true", "yes", "y", "positive", "anomaly", "abnormal", "outlier"}
_TELLING = _NORMAL_WORDS | {"anomaly", "anomalous", "abnormal", "outlier", "fraud", "attack", "defective", "faulty"}


def named_labels(items: Table | Dataset) -> tuple[np.ndarray, tuple[str, ...]] | None:
    """A code for each item (-1 if it has none), and the name of each code."""
    if isinstance(items, Dataset):
        return None if items.y is None else (items.y, items.class_names or tuple(map(str, range(items.y.max() + 1))))
    if items.label is None:
        return None
    if not items.source.cells.class_names:
        return items.label.values, items.label.categories
    return items.labels()


def tells_normal_from_abnormal(column: Column, normal: tuple[str, ...]) -> bool:
    """A column named class, target or y may be an ordinary one, such as Economy and Business. Its values show which."""
    words = set(map(name_key, column.categories))
    if name_key(column.name) not in ("class", "target", "y"):
        return True
    return words <= _NEGATIVES | _POSITIVES | {"-1"} or bool(words & {*_TELLING, *map(name_key, normal)})


def choose_normal(sets: list[Table | Dataset], given: tuple[str, ...]) -> tuple[set[str] | None, list[str]]:
    """The labels that mean normal, or None if they cannot be told; and a note. The training data comes first."""
    counts = [_count(items) for items in sets]
    names = list(dict.fromkeys(name for count in counts for name in count))
    if given:
        if not names:
            raise InputError("--normal needs labels, and the data has none. Name their column with --label.")
        if unknown := [name for name in given if _word(name) not in map(_word, names)]:
            raise InputError(f"No item has the label {unknown[0]}. The labels are {limits.some(names, 20)}.")
        return {name for name in names if _word(name) in map(_word, given)}, []
    if not names:
        return None, []
    two_sided = len(set(map(_word, names)) - _NEGATIVES - _POSITIVES) == 0
    if len(sets) > 1 and len(counts[0]) == 1 and not two_sided:
        normal = [name for name in names if _word(name) in map(_word, counts[0])]
    else:
        normal = [name for name in names if _word(name) in (_NEGATIVES if two_sided else _NORMAL_WORDS)]
    if len(set(map(_word, names))) == 2 and not normal:
        commonest = max(names, key=lambda name: [count.get(name, 0) for count in counts])
        normal = [name for name in names if _word(name) == _word(commonest)]
    if not normal and not two_sided:
        return None, [f"The labels ({limits.some(names)}) were not used: say which are normal with --normal."]
    plain = two_sided or len(names) == len(normal) or normal == ["normal"]
    return set(normal), [] if plain else [f"The label {limits.some(normal)} was taken as normal, and no other."]


def labelled_otherwise(training: Table | Dataset, scored: Table | Dataset) -> bool:
    """Whether the training data's classes are of another sort, such as kinds of clothes, and all normal."""
    own, others = _count(training), _count(scored)
    telling = _NORMAL_WORDS | _NEGATIVES | _POSITIVES
    return (
        len(own) > 1
        and bool(others)
        and not set(map(_word, own)) & set(map(_word, others))
        and not telling & set(map(_word, own))
    )


def anomaly_labels(items: Table | Dataset, normal: set[str] | None) -> np.ndarray | None:
    """(N,) int8: 1 for an anomaly, 0 for normal, -1 for unknown."""
    found = named_labels(items)
    if found is None or normal is None:
        return None
    return np.array([*(name not in normal for name in found[1]), -1], np.int8)[found[0]]


def _count(items: Table | Dataset) -> dict[str, int]:
    codes, names = named_labels(items) or (np.empty(0, int), ())
    return {names[code]: int(count) for code, count in enumerate(np.bincount(codes[codes >= 0])) if count}


def _word(name: str) -> str:
    return name_key(name.strip("'\""))
