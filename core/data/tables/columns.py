"""What kind of thing one column holds."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.errors import InputError
from core.data import limits
from core.data.labels import usual_spellings
from core.data.options import DataOptions, Decimal, Kind
from core.data.tables import dates
from core.data.tables.header import MISSING
from core.data.tables.numbers import Numerals
from core.data.tables.table import Column

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|index|idx|row|unnamed:? [01]|#)|.*[a-z](Id|ID)")
_WITH_UNIT = re.compile(r"-?[\d.,]+ ?((?:[^\W\d]|°)[\w/]{0,5})")
_MOST = 0.8
"""The share of filled cells that must be numbers or dates for the rest to count as slips."""
_FEW_CATEGORIES = 20
_NO_VALUES = np.empty(0)


@dataclass(frozen=True)
class Words:
    """A column of text as its distinct cells, each of which is examined once."""

    distinct: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> "Words":
        encoded = cells.fill_null("").combine_chunks().dictionary_encode()
        distinct = encoded.dictionary
        # Accents can be stored in two ways, and digits and letters in two widths.
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            distinct = pa.array([unicodedata.normalize("NFKC", text) for text in distinct.to_pylist()])
        tidied = pc.utf8_trim(distinct, " \t\r\n\0\u200b\ufeff").dictionary_encode()
        return cls(tidied.dictionary, tidied.indices.to_numpy()[encoded.indices.to_numpy()])

    def without_unit(self) -> "tuple[Words, str]":
        """Cells such as 12 kg and 7.5 kg as bare numbers, if they all end alike; and that ending."""
        match = _WITH_UNIT.fullmatch(self.distinct[self.filled.argmax()].as_py())
        if not match or not self.matching(rf"\d ?{re.escape(match[1])}$")[self.filled].all():
            return self, ""
        bare = Words(pc.replace_substring_regex(self.distinct, rf"(\d) ?{re.escape(match[1])}$", r"\1"), self.codes)
        return (bare, match[1]) if bare.are_numbers else (self, "")

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def filled(self) -> np.ndarray:
        return ~self.among(MISSING)

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals.parse(self.distinct)

    def among(self, words: tuple[str, ...]) -> np.ndarray:
        return pc.is_in(pc.utf8_lower(self.distinct), pa.array(words)).to_numpy(zero_copy_only=False)

    def matching(self, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(self.distinct, pattern).to_numpy(zero_copy_only=False)

    def mostly(self, which: np.ndarray) -> bool:
        return bool(self.counts[which].sum() >= max(1, _MOST * self.counts[self.filled].sum()))

    @cached_property
    def are_numbers(self) -> bool:
        """Digits padded with zeros to one length, such as postcodes, are names and not amounts."""
        if not self.mostly(self.matching(r"^\PL{0,4}(\pL{0,3}\PL*\d|(?i:inf))") & self.filled):
            return False
        lengths = pc.binary_length(self.distinct).to_numpy()[self.filled]
        padded = lengths.min() == lengths.max() > 3 and self.mostly(self.matching(r"^\d+$"))
        return not (padded and self.matching(r"^0\d").any()) and self.mostly(self.numerals.readable)

    def first(self, which: np.ndarray) -> str:
        row = which[self.codes].argmax()
        return f"“{self.distinct[self.codes[row]].as_py():.40}” in row {row + 1:,}"


def left_out(name: str, kind: Kind, reading: str) -> Column:
    return Column(name, kind, _NO_VALUES, reading)


def from_numbers(name: str, values: np.ndarray, kind: Kind | None, notes: list[str], how: str = "numbers") -> Column:
    """A column of float64, as the `kind` that was asked for, or else as what it appears to be."""
    if (infinite := np.isinf(values)).any():
        notes.append(f"In {name}, {limits.count(infinite.sum(), 'infinite value')} read as missing.")
        values = np.where(infinite, np.nan, values)
    missing = int(np.isnan(values).sum())
    if kind is None and missing == len(values):
        return left_out(name, "ignored", "empty")
    if kind is None and not missing and (values[:100] % 1 == 0).all():
        counts_rows = len(values) >= _FEW_CATEGORIES and values[0] in (0, 1) and (np.diff(values) == 1).all()
        if counts_rows or (_ID_NAME.fullmatch(name) and not (values % 1).any()):
            distinct = len(np.unique(values))
            if distinct > min(_FEW_CATEGORIES, len(values) / 2):
                return left_out(name, "id", "row numbers" if counts_rows else "identifiers")
            kind = "category"
    if kind in ("category", "label"):
        distinct_values, codes = np.unique(values, return_inverse=True)
        names = tuple(repr(value + 0).removesuffix(".0") for value in distinct_values.tolist() if value == value)
        return _categories(name, kind, np.where(np.isnan(values), -1, codes), names)
    column = Column(name, "date" if kind == "date" else "number", values, how, missing=missing)
    return replace(column, reading=f"{how}, all the same") if column.constant else column


def from_words(
    name: str, words: Words, kind: Kind | None, mark: Decimal | None, options: DataOptions, notes: list[str]
) -> Column:
    """A column of text. `mark` is the decimal mark of the rest of the table, if it shows one."""
    if kind is None and not words.filled.any():
        return left_out(name, "ignored", "empty")
    words, unit = words.without_unit() if kind in (None, "number") else (words, "")
    all_numbers = words.are_numbers and words.numerals.readable[words.filled].all()
    if kind == "number" or (kind is None and words.are_numbers) or (kind in ("category", "label") and all_numbers):
        values, how = _numbers(name, words, mark, options)
        how += f", in {unit}" if unit else ""
    elif kind == "date" or (kind is None and words.mostly(dates.look_like_dates(words.distinct))):
        (values, how), kind = dates.read_dates(name, words.distinct, options.date_order), "date"
    else:
        return _names(name, words, kind, notes)
    slips = np.isnan(values) & words.filled
    if slips.any():
        noun = "date" if kind == "date" else "number"
        if np.isnan(values).all():
            raise InputError(f"The column {name} should hold {noun}s, but has none: see {words.first(slips)}.")
        cells = limits.count(words.counts[slips].sum(), "cell")
        notes.append(f"In {name}, {cells} held no {noun} and counted as missing, such as {words.first(slips)}.")
    return from_numbers(name, values[words.codes], kind, notes, how)


def _numbers(name: str, words: Words, mark: Decimal | None, options: DataOptions) -> tuple[np.ndarray, str]:
    numerals = words.numerals
    if options.decimal != "auto":
        mark = options.decimal
    elif len(numerals.marks) == 1:
        (mark,) = numerals.marks
    if mark is None and numerals.ambiguous.any():
        raise InputError(
            f"In the column {name}, {words.first(numerals.ambiguous)} could have a decimal mark or a thousands "
            "separator. Set the decimal mark: --decimal point or --decimal comma."
        )
    how = "numbers with a decimal comma" if mark == "comma" and words.matching(",").any() else "numbers"
    return numerals.values(mark or "point"), how + (", 50% as 0.5" if words.matching("%$").any() else "")


def _names(name: str, words: Words, kind: Kind | None, notes: list[str]) -> Column:
    # Among names, "none" is an answer and not a gap.
    named = words.filled | words.among(("none",))
    distinct, filled = int(named.sum()), int(words.counts[named].sum())
    if kind is None and distinct > filled / 2 and (distinct > _FEW_CATEGORIES or _ID_NAME.fullmatch(name)):
        is_prose = words.counts[words.matching(r"\s")].sum() > filled / 2
        return left_out(name, "text", "free text") if is_prose else left_out(name, "id", "identifiers")
    texts = words.distinct.filter(named).to_pylist()
    spelled = usual_spellings(texts, words.counts[named].tolist())
    if slips := [f"{text} as {usual}" for text, usual in zip(texts, spelled, strict=True) if text != usual]:
        notes.append(f"In {name}, other spellings were read as the usual one: {limits.some(slips, 3):.200}.")
    # Spreadsheets write TRUE where Python writes True.
    spelled = [text.capitalize() if text.lower() in ("true", "false") else text for text in spelled]
    names, positions = np.unique(np.array(spelled, object), return_inverse=True)
    codes = np.full(len(named), -1)
    codes[named] = positions
    return _categories(name, kind or "category", codes[words.codes], tuple(names))


def _categories(name: str, kind: Kind, codes: np.ndarray, names: tuple[str, ...]) -> Column:
    reading = f"{limits.count(len(names), 'value')}: {limits.some([f'{text:.30}' for text in names[:4]], 4)}"
    reading += ", …" if len(names) > 4 else ""
    return Column(name, kind, codes.astype(np.int32), reading, names, int((codes < 0).sum()))
