"""What a function or a table said, as class numbers (n,) or as logits (n, K).

An answer that is not understood becomes −1, or a row of NaN.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from core.base.errors import InputError
from core.data.labels import numbered_names
from core.data.names import match_names

_FEWEST_TO_REFUSE = 10
"""Blind Walk's last few queries may all get an odd answer."""


def understood(values: np.ndarray) -> np.ndarray:
    return values >= 0 if values.ndim == 1 else ~np.isnan(values).any(1)


def has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values[np.isfinite(values)] % 1).any())


def spelled(labels: np.ndarray) -> np.ndarray:
    return (labels.astype(int) if labels.dtype == bool else labels).astype(str)


def as_labels(values: np.ndarray, class_names: Sequence[str], name: str, earlier: Collection[str] = ()) -> np.ndarray:
    """Class numbers from names or numbers. The same suspect's `earlier` answers help to tell how it counts."""
    texts = spelled(values)
    distinct = np.union1d(texts, np.array(list(earlier), str))
    numbers = np.array([-1 if found is None else found for found in match_names(distinct.tolist(), class_names)])
    plain = pd.to_numeric(distinct, errors="coerce").astype(float)
    is_number = np.isfinite(plain)
    # Names go first, since a class may be named by a number that is not its position.
    if (numbers[is_number] < 0).any():
        if has_fractions(plain):
            raise InputError(f"{name} must answer with a class, or with a probability for every class.")
        numbers[is_number] = _counted(plain[is_number], numbers[is_number], len(class_names))
    labels = numbers[np.searchsorted(distinct, texts)].astype(np.int64)
    if (labels < 0).mean() > 0.5 and len(labels) >= _FEWEST_TO_REFUSE:
        raise InputError(f"{name} answers with classes that the data does not have, such as {texts[labels < 0][0]}.")
    return labels


def _counted(answers: np.ndarray, by_name: np.ndarray, classes: int) -> np.ndarray:
    """Positions for whole numbers that are not all the names of classes: from 0, from 1, or in order, as −1 and 1."""
    from_zero = np.where((answers >= 0) & (answers < classes), answers, -1)
    if (from_zero >= 0).all():
        return from_zero
    if answers.min() >= 1 and answers.max() == classes:
        return answers - 1
    distinct, order = np.unique(answers, return_inverse=True)
    if len(distinct) == classes:
        return order
    return by_name if (by_name >= 0).any() else from_zero


def both_classes(values: np.ndarray, given: int, name: str) -> np.ndarray:
    """(n, 2) from the probability, percentage or log-odds (n,) of the class `given`."""
    known = values[~np.isnan(values)]
    if not len(known):
        raise InputError(f"{name}'s probabilities are missing or are not numbers.")
    if known.min() < 0 or known.max() > 100:
        pair = [-values / 2, values / 2]
    else:
        pair = [(1 if known.max() <= 1 else 100) - values, values]
    return np.stack(pair if given == 1 else pair[::-1], 1)


def as_logits(values: np.ndarray, class_names: Sequence[str], name: str) -> np.ndarray:
    """(n, K) logits from logits, probabilities or percentages."""
    is_whole = values.dtype.kind in "biuf" and ~(np.isnan(values) | np.isposinf(values)).any(1)
    if np.mean(is_whole) < 0.5:
        raise InputError(f"Most of {name}'s probabilities are missing or are not numbers.")
    if values.shape[1] < len(class_names):
        raise InputError(f"{name} gives {values.shape[1]} numbers an answer, but there are {len(class_names)} classes.")
    values = np.where(np.reshape(is_whole, (-1, 1)), values, np.nan).astype(np.float32)
    if values.shape[1] > len(class_names):
        values = values[:, _own_outputs_first(class_names, values.shape[1])]
    rows = values[is_whole]
    is_share = (rows >= 0).all() and any(np.median(np.abs(rows.sum(1) / whole - 1)) < 0.05 for whole in (1, 100))
    return np.log(values.clip(1e-12)) if is_share else values.clip(-1e30)


def _own_outputs_first(class_names: Sequence[str], outputs: int) -> list[int]:
    """Of a model of ten digits, the data's classes 3 and 7 are the outputs 3 and 7."""
    own = [output for output in match_names(class_names, numbered_names(outputs)) if output is not None]
    if len(own) < len(class_names):
        return list(range(outputs))
    return own + sorted(set(range(outputs)) - set(own))
