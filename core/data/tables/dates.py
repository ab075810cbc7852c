"""Dates and times as people write them, in seconds since 1970."""

from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.errors import InputError
from core.data.options import DateOrder
from core.data.reading import ColumnReading
from core.data.tables.ambiguity import AmbiguousCellsError
from core.data.tables.table import DAY
from core.data.tables.words import Words

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
_IN_WORDS = rf"^([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[ -]{_MONTH},?[ -]|{_MONTH} \d\d?(st|nd|rd|th)?,? )(\d{{4}}|\d\d)\b"
_YEAR = r"(1[6-9]\d\d|20\d\d)"
_PERIODS = {
    rf"^{_YEAR}[-/年M](0?[1-9]|1[0-2])月?$": r"\1-\2-1",
    rf"^(0?[1-9]|1[0-2])[-/]{_YEAR}$": r"\2-\1-1",
    rf"(?i)^{_MONTH},?[ -]{_YEAR}$": r"1 \1 \2",
    rf"(?i)^{_MONTH}-(\d\d)$": r"1 \1 \2",
    **{rf"^{_YEAR}[ -]?Q{quarter}$": rf"\1-{3 * quarter - 2}-1" for quarter in (1, 2, 3, 4)},
}
"""Months and quarters, and the first day of each."""
_DATE = rf"(?i)({_YEAR_FIRST}|{_YEAR_LAST}|{_IN_WORDS})($|[ T,]+\d\d?:\d\d)|" + "|".join(_PERIODS)
_ZONE = (
    r"(?P<time>\d:\d\d[\d:.]*(?: ?[AaPp][Mm])?) ?"
    r"(?:Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)$"
)
_CLOCK = (
    r"^(?P<hours>\d{1,4}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?:(?P<half>[AaPp])\.?[Mm]\.?)?$"
)
_SUMMER_TIME = 60
"""Minutes."""


class Moments(NamedTuple):
    seconds: np.ndarray
    """For each distinct cell, with NaN for one that is no date. A time alone falls on the first day."""
    how: str
    order: DateOrder | None
    utc_offset: int | None
    zone: str
    """Such as "UTC+02:00", if any time is not the one on its writer's own clock."""


def look_like_dates(words: Words) -> bool:
    return words.mostly(words.matching(_DATE)) or (look_like_clocks(words) and np.nanmax(clock_seconds(words)) <= DAY)


def look_like_clocks(words: Words) -> bool:
    """Whether the cells are times of day such as 14:11, or durations such as 36:05:00."""
    return words.mostly(words.matching(r"^\d+:\d\d")) and words.mostly(~np.isnan(clock_seconds(words)))


def clock_seconds(words: Words) -> np.ndarray:
    """For each distinct cell, the seconds since midnight, or NaN."""
    fields = pc.extract_regex(_without_zones(words.distinct), _CLOCK)
    hours, minutes, seconds = (_as_numbers(fields, name) for name in ("hours", "minutes", "seconds"))
    half = pc.utf8_lower(fields.field("half")).to_numpy(zero_copy_only=False)
    hours = np.select([half == "a", half == "p"], [hours % 12, hours % 12 + 12], hours)
    return 3600 * hours + 60 * minutes + np.nan_to_num(seconds)


def timestamps_as_seconds(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    moments = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6)


def read_dates(name: str, words: Words, stated: str, settled: ColumnReading) -> Moments:
    """`stated` is the user's date order. Times are read on the clock of the settled zone, or of their usual one."""
    if words.counts[words.matching(r"^\d\d?:\d\d")].sum() > words.counts[words.matching(_DATE)].sum():
        seconds, how, order = clock_seconds(words), "times of day", None
    else:
        seconds, order = _calendar_seconds(name, _without_zones(words.distinct), stated, settled.date_order)
        how = f"dates, {order.replace('-', ' ')}" if order else "dates"
    offsets = _offsets(words.distinct)
    zoned = ~np.isnan(offsets)
    if not zoned.any():
        return Moments(seconds, how, order, settled.utc_offset, "")
    usual = settled.utc_offset
    if usual is None:
        distinct, which = np.unique(offsets[zoned], return_inverse=True)
        usual = int(distinct[np.bincount(which, words.counts[zoned]).argmax()])
    # Habits follow the clock on the wall, so an hour of summer time is not undone. UTC is on nobody's wall.
    in_summer_time = (np.abs(offsets - usual) == _SUMMER_TIME) & (offsets != 0) & (usual != 0)
    moved = zoned & (offsets != usual) & ~in_summer_time
    seconds = np.where(moved, seconds + 60 * (usual - offsets), seconds)
    zone = ""
    if usual == 0:
        zone = "UTC"
    elif moved.any():
        zone = f"UTC{'-' if usual < 0 else '+'}{abs(usual) // 60:02}:{abs(usual) % 60:02}"
    return Moments(seconds, f"{how}, in {zone or 'local time'}", order, usual, zone)


def _calendar_seconds(
    name: str, texts: pa.Array, stated: str, settled: DateOrder | None
) -> tuple[np.ndarray, DateOrder | None]:
    import pandas as pd

    if pc.any(pc.less(pc.utf8_length(texts), len("September 1949 "))).as_py():
        for period, first_day in _PERIODS.items():
            texts = pc.replace_substring_regex(texts, period, first_day)
    order = None
    year_last = texts.filter(pc.match_substring_regex(texts, _YEAR_LAST))
    if len(year_last):
        order = _find_order(name, year_last, settled) if stated == "auto" else cast(DateOrder, stated)
        # With the year moved to the front, no parser is left to guess the order cell by cell.
        texts = pc.replace_substring_regex(texts, _YEAR_LAST, r"\3-\2-\1" if order == "day-first" else r"\3-\1-\2")
        texts = pc.replace_substring_regex(texts, r"^([0-6]\d-\d\d?-\d\d?)\b", r"20\1")
        texts = pc.replace_substring_regex(texts, r"^([7-9]\d-\d\d?-\d\d?)\b", r"19\1")
    cells = pc.replace_substring_regex(texts, _YEAR_FIRST, r"\1-\2-\3").to_pandas()
    seconds = timestamps_as_seconds(pa.array(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)))
    rest = np.isnan(seconds) & pc.match_substring_regex(texts, _DATE).to_numpy(zero_copy_only=False)
    if rest.any():
        worded = pd.to_datetime(cells[rest], format="mixed", errors="coerce", utc=True)
        seconds[rest] = timestamps_as_seconds(pa.array(worded))
    return seconds, order


def _without_zones(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _ZONE, r"\1")


def _offsets(texts: pa.Array) -> np.ndarray:
    """Minutes ahead of UTC, or NaN for a cell that does not say."""
    fields = pc.extract_regex(texts, _ZONE)
    minutes = 60 * np.nan_to_num(_as_numbers(fields, "hours")) + np.nan_to_num(_as_numbers(fields, "minutes"))
    behind = pc.equal(fields.field("sign"), "-").to_numpy(zero_copy_only=False)
    return np.where(fields.is_valid().to_numpy(zero_copy_only=False), np.where(behind, -minutes, minutes), np.nan)


def _as_numbers(fields: pa.StructArray, name: str) -> np.ndarray:
    texts = fields.field(name)
    return pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _find_order(name: str, texts: pa.Array, settled: DateOrder | None) -> DateOrder:
    fields = pc.extract_regex(texts, r"^(?P<first>\d+)(?P<mark>.)(?P<second>\d+)")
    first, second = (pc.cast(fields.field(field), pa.int32()).to_numpy() for field in ("first", "second"))
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first != month_first:
        return "day-first" if day_first else "month-first"
    if settled and not day_first:
        return settled
    # Nobody who puts the month first writes dots.
    if not day_first and ((first == second).all() or pc.all(pc.equal(fields.field("mark"), ".")).as_py()):
        return "day-first"
    if day_first:
        both = f"{texts[first.argmax()]} and {texts[second.argmax()]}"
        raise InputError(f"The column {name} mixes dates such as {both}. Write them one way, or ignore the column.")
    raise AmbiguousCellsError(
        f"In the column {name}, {texts[(first != second).argmax()]} could have the day or the month first. "
        "Set the date order: --date-order day-first or --date-order month-first."
    )
