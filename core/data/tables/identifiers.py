"""Columns that name or number the rows, and so say nothing about them."""

import re

import numpy as np

from core.data.options import Kind
from core.data.tables.words import Words

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|idx|row|unnamed:? [01]|#)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(
    r"((s|sl|sr|lfd|serial|row|line|record|sample|case|item|obs)[\W_]*)?(no|nr|num|number|n°|nº)\.?"
    r"|serial|line|record|obs|序号|编号",
    re.IGNORECASE,
)
_FEW_CATEGORIES = 20
"""Up to this many values may be categories even if none repeats. A round figure."""
_THINNEST = 20
"""Row numbers are recognised in a sample of at least one row in this many."""


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def words_as_identifiers(name: str, words: Words) -> tuple[Kind, str] | None:
    """The kind of a column of text that rarely repeats, and a phrase for it."""
    distinct, filled = int(words.filled.sum()), int(words.counts[words.filled].sum())
    if distinct <= filled / 2 or (distinct <= _FEW_CATEGORIES and not is_named_as_id(name)):
        return None
    is_prose = words.counts[words.matching(r"\s")].sum() > filled / 2
    return ("text", "free text") if is_prose else ("id", "identifiers")


def numbers_as_identifiers(name: str, parts: list[np.ndarray], is_first: bool) -> tuple[Kind, str] | None:
    """The same for numbers, from the column in each of a run's sources. A few repeated ids are categories."""
    first = parts[0]
    if (first[:100] % 1 != 0).any() or (first % 1 != 0).any():
        return None
    if _numbers_rows(name, parts, is_first):
        return "id", "row numbers"
    if not is_named_as_id(name):
        return None
    is_varied = len(np.unique(first)) > min(_FEW_CATEGORIES, len(first) / 2)
    return ("id", "identifiers") if is_varied else ("category", "")


def _numbers_rows(name: str, parts: list[np.ndarray], is_first: bool) -> bool:
    """Whether a column counts the rows of these tables, or of a larger one that they were cut or drawn from."""
    first = parts[0]
    if sum(map(len, parts)) < _FEW_CATEGORIES:
        return False
    if all((np.diff(part) > 0).all() for part in parts) and _count_up(np.concatenate(parts)):
        return True
    if len(first) < _FEW_CATEGORIES:
        return False
    rises = bool((np.diff(first) > 0).all())
    if rises and _count_up(first):
        return True
    is_named = bool(_COUNTER_NAME.fullmatch(name))
    if not (is_first or is_named) or len(np.unique(first)) < len(first):
        return False
    if is_named or _count_up(first) or _count_up(np.concatenate(parts)):
        return True
    # Of a random sample in order, the first number is within a few steps of the start.
    step = first[-1] / len(first)
    is_uneven = np.ptp(np.diff(first)) > 0
    return bool(rises and is_uneven and step <= _THINNEST and 0 <= first[0] <= 10 * step)


def _count_up(values: np.ndarray) -> bool:
    """Whether these are 0, 1, 2, … or 1, 2, 3, … in some order."""
    return values.min() in (0, 1) and bool((np.diff(np.sort(values)) == 1).all())
