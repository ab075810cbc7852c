"""Class numbers from labels as people write them, and which examples to keep under a limit."""

from typing import Any

import numpy as np

from core.base.errors import InputError
from core.data import limits

Labels = tuple[np.ndarray, tuple[str, ...]]
"""Class numbers (N,), int64, and a name for each number unless the labels were class numbers already."""


def number_classes(labels: Any) -> Labels:
    """Whole numbers from 0 up stand for themselves. Other labels are numbered in sorted order, as torchvision does."""
    distinct, codes = np.unique(np.asarray(labels), return_inverse=True)
    if distinct.dtype.kind in "SUO":
        texts = [label.decode(errors="replace") if isinstance(label, bytes) else str(label) for label in distinct]
        if not all(text.isdecimal() and int(text) <= limits.CLASS_NUMBER for text in texts):
            return codes.astype(np.int64), tuple(texts)
        distinct = np.array([int(text) for text in texts])
    if not np.isfinite(distinct).all() or (distinct % 1 != 0).any():
        raise InputError("The labels hold fractions or missing values. Classes must be whole numbers or names.")
    whole = distinct.astype(np.int64)
    if whole.min() < 0 or whole.max() > limits.CLASS_NUMBER:
        return codes.astype(np.int64), tuple(map(str, whole))
    return whole[codes], ()


def choose(total: int, limit: int | None, y: np.ndarray | None) -> np.ndarray | slice:
    """The first `limit` examples; or evenly spaced ones if they are in order of class, so that each class is seen."""
    if limit is None or limit >= total:
        return slice(None)
    if y is not None and 0 < np.count_nonzero(np.diff(y)) < len(np.unique(y)) < total:
        return np.arange(limit) * total // limit
    return slice(limit)


def usual_spellings(texts: list[str], counts: list[int]) -> list[str]:
    """Paris, PARIS and "Paris." become whichever is commonest. Short codes such as a and A stay apart."""
    keys = [text.casefold().rstrip(".") if len(text) > 2 or text.lower() == "no" else text for text in texts]
    usual = {key: text for _, text, key in sorted(zip(counts, texts, keys, strict=True))}
    return [usual[key] for key in keys]
