"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234, (12) and 12%, € 3 and −4."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.options import Decimal

Style = Literal["whole", "point", "comma"]

_SAMPLED = 100
_BARE = {
    style: re.compile(rf"-?(0|[1-9]\d*){fraction}")
    for style, fraction in (("whole", ""), ("point", r"(\.\d+)?"), ("comma", r"(,\d+)?"))
}
_WITH_COMMA = re.compile(r"\W*\d[\d\W]*,\d[\d\W]*")
_PLAINLY_DECIMAL = re.compile(r"-?((0|\d{4,})[.,]\d+|\d+[.,](\d{1,2}|\d{4,}|\d+[eE][-+]?\d+))")
_GAPS = ("", "NA", "N/A", "?", "null", "NULL")
_GAP_ARRAY = pa.array(_GAPS)
_COMMA_TO_POINT = bytes.maketrans(b",", b".")


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}})"
    return rf"^[+-]?(({whole}({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?|(?i:inf(inity)?))$"


_MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_PATTERNS: dict[Decimal, str] = {"point": _pattern(r"\.", ","), "comma": _pattern(",", r"\.")}
CURRENCY = r"(?:US\$|R\$|\p{Sc}|USD|EUR|GBP|CHF|CNY|JPY|元)"
_TIDYING = (
    (r"[−–]", "-"),
    (r'^\'|^="|"$', ""),  # How spreadsheets are told to keep a number as text.
    (rf"^([-+(]?)\pZ*{CURRENCY}\pZ*", r"\1"),
    (rf"\pZ*({CURRENCY}|%)(?P<close>\)?)$", r"\2"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    (r"(\d)[\pZ'’](\d{3})\b", r"\1\2"),
    (r"(\d)[\pZ'’](\d{3})\b", r"\1\2"),  # Matches do not overlap, so every other gap is still there.
)


@dataclass(frozen=True)
class Numerals:
    """Cells of text, each read with a decimal point and with a decimal comma. NaN where it cannot be read so."""

    point: np.ndarray
    comma: np.ndarray

    @classmethod
    def parse(cls, texts: pa.Array) -> "Numerals":
        scale = np.ones(1)
        if pc.any(pc.match_substring_regex(texts, r"[^\d.,eE+-]|\d-$")).as_py():
            scale = np.where(pc.ends_with(texts, "%").to_numpy(zero_copy_only=False), 100, 1)
            for pattern, replacement in _TIDYING:
                texts = pc.replace_substring_regex(texts, pattern, replacement)
        return cls(_read(texts, "point") / scale, _read(texts, "comma") / scale)

    @property
    def readable(self) -> np.ndarray:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def ambiguous(self) -> np.ndarray:
        """Cells such as 1.234, which are different numbers under the two marks."""
        return ~np.isnan(self.point) & ~np.isnan(self.comma) & (self.point != self.comma)

    @property
    def marks(self) -> set[Decimal]:
        """The marks that some cell can only be read with."""
        point, comma = np.isnan(self.point), np.isnan(self.comma)
        shown: dict[Decimal, np.ndarray] = {"point": comma & ~point, "comma": point & ~comma}
        return {mark for mark, cells in shown.items() if cells.any()}

    def values(self, mark: Decimal) -> np.ndarray:
        first, second = (self.point, self.comma) if mark == "point" else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def _read(texts: pa.Array, mark: Decimal) -> np.ndarray:
    decimal, thousands = _MARKS[mark]
    valid = pc.if_else(pc.match_substring_regex(texts, _PATTERNS[mark]), texts, None)
    plain = pc.replace_substring(pc.replace_substring(valid, thousands, ""), decimal, ".")
    return pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False)


def bare_styles(batch: pa.Table, usual: Decimal | None) -> list[Style | None]:
    """How each column's first cells are written, if they are bare numbers that leave no doubt.

    `usual` is the mark to presume while no cell speaks against it.
    """
    samples = [
        [text for text in cells[:_SAMPLED].to_pylist() if text and text not in _GAPS]
        if pa.types.is_string(cells.type)
        else []
        for cells in batch.columns
    ]
    proofs = [next(filter(_PLAINLY_DECIMAL.fullmatch, texts), "") for texts in samples]
    proven: list[Decimal | None] = ["comma" if "," in proof else "point" if proof else None for proof in proofs]
    marks = set(proven) - {None} or {usual}
    commas = any(_WITH_COMMA.fullmatch(text) for texts in samples for text in texts if "," in text)
    shared = marks.pop() if len(marks) == 1 and not (commas and "point" in marks) else None
    style: Style = shared or "whole"
    return [
        mark or (style if texts and all(map(_BARE[style].fullmatch, texts)) else None)
        for mark, texts in zip(proven, samples, strict=True)
    ]


def read_bare(cells: pa.ChunkedArray, style: Style) -> np.ndarray | None:
    """The quick way, for cells that are all bare numbers of one style, or gaps. None if any is not."""
    text = cells.combine_chunks()
    if style != "point":
        # One pass over the column's bytes is several times quicker than a search in each cell.
        validity, offsets, characters = text.buffers()
        content = characters.to_pybytes()
        if b"." in content:
            return None
        if style == "comma":
            buffers = [validity, offsets, pa.py_buffer(content.translate(_COMMA_TO_POINT))]
            text = pa.Array.from_buffers(pa.string(), len(text), buffers, offset=text.offset)
    gaps = pc.is_in(text, _GAP_ARRAY)
    try:
        return (pc.if_else(gaps, None, text) if gaps.true_count else text).cast(pa.float64()).to_numpy(False)
    except pa.ArrowInvalid:
        return None
