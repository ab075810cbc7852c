"""Dates as people write them, in seconds since 1970."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base.errors import InputError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
_IN_WORDS = rf"^([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[ -]{_MONTH},?[ -]|{_MONTH} \d\d?(st|nd|rd|th)?,? )(\d{{4}}|\d\d)\b"
_DATE = rf"(?i)({_YEAR_FIRST}|{_YEAR_LAST}|{_IN_WORDS})($|[ T,]+\d\d?:\d\d)"


def look_like_dates(texts: pa.Array) -> np.ndarray:
    return pc.match_substring_regex(texts, _DATE).to_numpy(zero_copy_only=False)


def timestamps_as_seconds(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    moments = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6)


def read_dates(name: str, texts: pa.Array, order: str) -> tuple[np.ndarray, str]:
    """Seconds, with NaN where a cell is no date; and a phrase for how they were read."""
    import pandas as pd

    year_last = texts.filter(pc.match_substring_regex(texts, _YEAR_LAST))
    if len(year_last):
        order = _find_order(name, year_last) if order == "auto" else order
        # With the year moved to the front, no parser is left to guess the order cell by cell.
        texts = pc.replace_substring_regex(texts, _YEAR_LAST, r"\3-\2-\1" if order == "day-first" else r"\3-\1-\2")
        texts = pc.replace_substring_regex(texts, r"^([0-6]\d-\d\d?-\d\d?)\b", r"20\1")
        texts = pc.replace_substring_regex(texts, r"^([7-9]\d-\d\d?-\d\d?)\b", r"19\1")
    cells = pc.replace_substring_regex(texts, _YEAR_FIRST, r"\1-\2-\3").to_pandas()
    seconds = timestamps_as_seconds(pa.array(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)))
    rest = np.isnan(seconds) & look_like_dates(texts)
    if rest.any():
        worded = pd.to_datetime(cells[rest], format="mixed", errors="coerce", utc=True)
        seconds[rest] = timestamps_as_seconds(pa.array(worded))
    return seconds, f"dates, {order.replace('-', ' ')}" if len(year_last) else "dates"


def _find_order(name: str, texts: pa.Array) -> str:
    fields = pc.extract_regex(texts, r"^(?P<first>\d+)(?P<mark>.)(?P<second>\d+)")
    first, second = (pc.cast(fields.field(field), pa.int32()).to_numpy() for field in ("first", "second"))
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first != month_first:
        return "day-first" if day_first else "month-first"
    # Nobody who puts the month first writes dots.
    if not day_first and ((first == second).all() or pc.all(pc.equal(fields.field("mark"), ".")).as_py()):
        return "day-first"
    if day_first:
        both = f"{texts[first.argmax()]} and {texts[second.argmax()]}"
        raise InputError(f"The column {name} mixes dates such as {both}. Write them one way, or ignore the column.")
    raise InputError(
        f"In the column {name}, {texts[(first != second).argmax()]} could have the day or the month first. "
        "Set the date order: --date-order day-first or --date-order month-first."
    )
