"""Parsing one column of one source: by the run's Reading where that has a decision, and otherwise by a guess."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.names import match_names, usual_spellings
from core.data.options import DataOptions, Decimal, Kind
from core.data.reading import MOST_SPELLINGS, ColumnReading
from core.data.tables import dates, units
from core.data.tables.ambiguity import AmbiguousCellsError
from core.data.tables.gather import Content
from core.data.tables.header import FAILED_FORMULAS
from core.data.tables.identifiers import words_as_identifiers
from core.data.tables.table import Column, left_out
from core.data.tables.words import Words

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_SHARE_AT_MOST = 2
"""Bare numbers that are mostly larger cannot be what percentages were read as."""


@dataclass(frozen=True)
class ColumnCells:
    """One source's cells under one heading, and what the rest of that source says about them."""

    name: str
    content: Content
    options: DataOptions
    mark: Decimal | None
    """The decimal mark of the rest of the table, if it shows one."""
    declared: tuple[str, ...]
    """The values that the file declares."""
    unit: str
    """The unit that the file gives for the whole column."""
    notes: list[str]

    @property
    def is_empty(self) -> bool:
        if isinstance(self.content, Words):
            return not self.content.filled.any() and not self.declared
        if isinstance(self.content, np.ndarray):
            return not np.isfinite(self.content).any()
        return self.content.null_count == len(self.content)


def guess_kind(cells: ColumnCells, is_text: bool) -> tuple[Kind, str]:
    """What a filled column appears to hold, and why if it is no feature. `is_text` if its file says so."""
    words = cells.content
    if not isinstance(words, Words):
        return ("number" if isinstance(words, np.ndarray) else "date"), ""
    if not is_text:
        if words.are_numbers:
            return "number", ""
        if dates.look_like_dates(words):
            return "date", ""
        if dates.look_like_clocks(words) or units.Amounts.of(words, expected=False).are_in_one_measure:
            return "number", ""
    return words_as_identifiers(cells.name, words) or ("category", "")


def read_column(cells: ColumnCells, settled: ColumnReading) -> tuple[Column, ColumnReading]:
    """The column as the settled kind, and its Reading with whatever these cells add to it."""
    if settled.kind == "number":
        return _numbers(cells, settled)
    if settled.kind == "date":
        return _dates(cells, settled)
    if settled.kind in ("category", "label"):
        return _categories(cells, settled)
    return left_out(cells.name, settled.kind, settled.why or "as chosen"), settled


def _numbers(cells: ColumnCells, settled: ColumnReading) -> tuple[Column, ColumnReading]:
    name, content, how = cells.name, cells.content, "numbers"
    unit, mark, written = settled.unit or cells.unit, cells.mark, ""
    if isinstance(content, np.ndarray):
        values = content
    elif not isinstance(content, Words):
        values, how = dates.timestamps_as_seconds(content), "dates, as seconds"
    elif dates.look_like_clocks(content):
        hours = _with_slips(cells, content, dates.clock_seconds(content) / 3600, "number")
        how, written, unit = "durations", "h", unit or "h"
        values = units.converted(name, hours, written, unit, cells.notes)
    else:
        amounts = units.Amounts.of(content, expected=bool(unit))
        written = amounts.usual_unit or ("%" if content.matching("%$").any() else "")
        unit = unit or written
        values, mark, how = _parsed(cells, amounts.bare, settled.decimal)
        values = _with_slips(cells, content, values * _factors(cells, content, amounts, unit), "number")
    if not written:
        values = _in_unit(cells, values, unit)
    unreadable = _unreadable(content, values)
    if (infinite := np.isinf(values)).any():
        cells.notes.append(f"In {name}, {limits.count(infinite.sum(), 'infinite value')} read as missing.")
        values = np.where(infinite, np.nan, values)
    if unit:
        how += ", 50% as 0.5" if unit == "%" else f", in {unit}"
    column = Column(name, "number", values, how, missing=int(np.isnan(values).sum()), unreadable=unreadable)
    if column.constant:
        column = replace(column, reading=f"{how}, all the same")
    return column, _with(settled, unit=unit, decimal=settled.decimal or mark)


def _parsed(cells: ColumnCells, words: Words, settled: Decimal | None) -> tuple[np.ndarray, Decimal | None, str]:
    """A number for each distinct cell, the decimal mark, and a phrase for it."""
    numerals, mark = words.numerals, cells.mark or settled
    if cells.options.decimal != "auto":
        mark = cells.options.decimal
    elif len(numerals.marks) == 1:
        (mark,) = numerals.marks
    if mark is None and numerals.ambiguous.any():
        raise AmbiguousCellsError(
            f"In the column {cells.name}, {words.first(numerals.ambiguous)} could have a decimal mark or a thousands "
            "separator. Set the decimal mark: --decimal point or --decimal comma."
        )
    how = "numbers with a decimal comma" if mark == "comma" and words.matching(",").any() else "numbers"
    return numerals.values(mark or "point"), mark, how


def _factors(cells: ColumnCells, words: Words, amounts: units.Amounts, unit: str) -> np.ndarray:
    factors = amounts.factors(unit)
    foreign = np.isnan(factors) | (words.matching("%$") & (unit != "%"))
    if (foreign := foreign & amounts.bare.numerals.readable).any():
        raise InputError(
            f"The column {cells.name} is in {unit}, which {words.first(foreign)} cannot be turned into. "
            "Write the column in one unit, or ignore it."
        )
    if (converted := np.nan_to_num(factors, nan=1) != 1).any():
        cells.notes.append(f"In {cells.name}, amounts such as {words.first(converted)} were turned into {unit}.")
    return factors


def _in_unit(cells: ColumnCells, values: np.ndarray, unit: str) -> np.ndarray:
    """Bare numbers are in the unit that their file gives for the column, or else in the settled one."""
    if unit == "%" and not cells.unit and not cells.is_empty and np.nanmedian(np.abs(values)) > _SHARE_AT_MOST:
        raise InputError(
            f"The column {cells.name} was read as percentages, 50% as 0.5, but here it has numbers such as "
            f"{np.nanmedian(values):g} without the sign. Add the % signs, or divide by 100."
        )
    return units.converted(cells.name, values, cells.unit, unit, cells.notes)


def _dates(cells: ColumnCells, settled: ColumnReading) -> tuple[Column, ColumnReading]:
    content, how, zone = cells.content, "dates", ""
    if isinstance(content, Words):
        moments = dates.read_dates(cells.name, content, cells.options.date_order, settled)
        values, how, zone = _with_slips(cells, content, moments.seconds, "date"), moments.how, moments.zone
        settled = _with(settled, date_order=settled.date_order or moments.order, utc_offset=moments.utc_offset)
    elif not isinstance(content, np.ndarray):
        values = dates.timestamps_as_seconds(content)
    elif cells.is_empty:
        values = content
    else:
        raise InputError(f"The column {cells.name} holds plain numbers. Write its dates as in 2024-02-01.")
    missing, unreadable = int(np.isnan(values).sum()), _unreadable(content, values)
    return Column(cells.name, "date", values, how, missing=missing, zone=zone, unreadable=unreadable), settled


def _unreadable(content: Content, values: np.ndarray) -> dict[int, str]:
    if not isinstance(content, Words):
        return {row: str(values[row]) for row in np.flatnonzero(np.isinf(values)).tolist()}
    failed = np.zeros(len(content.distinct), bool)
    failed[content.codes[~np.isfinite(values)]] = True
    return content.by_row(failed & (content.filled | content.among(FAILED_FORMULAS)))


def _with_slips(cells: ColumnCells, words: Words, values: np.ndarray, noun: str) -> np.ndarray:
    """A value for each row from one for each distinct cell, with a note on the cells that gave none."""
    slips = np.isnan(values) & words.filled
    if slips.any():
        if np.isnan(values).all():
            raise InputError(f"The column {cells.name} should hold {noun}s, but has none: see {words.first(slips)}.")
        count = limits.count(words.counts[slips].sum(), "cell")
        cells.notes.append(f"In {cells.name}, {count} held no {noun}, such as {words.first(slips)}.")
    return values[words.codes]


def _categories(cells: ColumnCells, settled: ColumnReading) -> tuple[Column, ColumnReading]:
    words, known = cells.content, (*settled.categories, *cells.declared)
    if isinstance(words, np.ndarray):
        texts, codes = _distinct_numbers(words)
    elif not isinstance(words, Words):
        texts, codes = _distinct_numbers(dates.timestamps_as_seconds(words))
    elif words.are_numbers and words.numerals.readable[words.filled].all() and not cells.declared:
        texts, codes = _distinct_numbers(_parsed(cells, words, settled.decimal)[0][words.codes])
    else:
        texts, codes = _distinct_words(words, known)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts)).tolist()
    spelled = _respelled(texts, counts, settled.categories or cells.declared, keep_apart=bool(cells.declared))
    if slips := [f"{text} as {usual}" for text, usual in zip(texts, spelled, strict=True) if text != usual]:
        cells.notes.append(
            f"In {cells.name}, other spellings were read as the usual one: {limits.some(slips, 3):.200}."
        )
    if cells.declared:
        declared = _respelled(list(cells.declared), [1] * len(cells.declared), settled.categories, keep_apart=True)
        names = tuple(dict.fromkeys([*declared, *spelled]))
    else:
        names = tuple(sorted(set(spelled)) if isinstance(words, Words) else dict.fromkeys(spelled))
    place = {name: position for position, name in enumerate(names)}
    # A missing cell's code is -1, which picks the last item.
    codes = np.array([*(place[name] for name in spelled), -1], np.int32)[codes]
    column = Column.of_categories(cells.name, settled.kind, codes, names, is_ordered=bool(cells.declared))
    uses = Counter(dict(zip(spelled, counts, strict=True)))
    spellings = dict.fromkeys([*settled.categories, *(name for name, _ in uses.most_common(MOST_SPELLINGS))])
    return column, _with(settled, categories=tuple(spellings))


def numbers_as_categories(column: Column, kind: Kind) -> Column:
    texts, codes = _distinct_numbers(column.values)
    return Column.of_categories(column.name, kind, codes.astype(np.int32), tuple(texts))


def _distinct_numbers(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct values as text, and each row's position among them, or -1."""
    known = np.isfinite(values)
    distinct, positions = np.unique(values[known], return_inverse=True)
    codes = np.full(len(values), -1)
    codes[known] = positions
    return [repr(value + 0).removesuffix(".0") for value in distinct.tolist()], codes


def _distinct_words(words: Words, known: tuple[str, ...]) -> tuple[list[str], np.ndarray]:
    # Among names, "none" is an answer and not a gap. So is - beside +, and whatever was a value before.
    answers = ["none", *(name.lower() for name in known)]
    if "+" in known or words.among(("+",)).any():
        answers += ["-", "--", "–"]
    named = words.filled | words.among(tuple(answers))
    positions = np.where(named, named.cumsum() - 1, -1)
    # Spreadsheets write TRUE where Python writes True.
    texts = [t.capitalize() if t.lower() in ("true", "false") else t for t in words.distinct.filter(named).to_pylist()]
    return texts, positions[words.codes]


def _respelled(texts: list[str], counts: list[int], known: tuple[str, ...], keep_apart: bool) -> list[str]:
    """Each text as it is already known, or else in its commonest spelling here."""
    usual = texts if keep_apart else usual_spellings(texts, counts)
    if not known:
        return usual
    positions = match_names(texts, known)
    if None in positions and (truths := _as_truths(texts, known)):
        return truths
    return [own if position is None else known[position] for own, position in zip(usual, positions, strict=True)]


def _as_truths(texts: list[str], known: tuple[str, ...]) -> list[str]:
    """One program writes TRUE and FALSE where another wrote yes and no, or 1 and 0."""
    spelling = {_TRUTHS.get(name.casefold()): name for name in known}
    meanings = [_TRUTHS.get(text.casefold()) for text in texts]
    if None in spelling or None in meanings:
        return []
    return [spelling.get(meaning, text) for meaning, text in zip(meanings, texts, strict=True)]


def _with(settled: ColumnReading, **decisions: Any) -> ColumnReading:
    return settled.model_copy(update=decisions)
