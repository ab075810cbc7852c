"""A column of text as its distinct cells, each of which is examined once."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.data.tables.header import MISSING
from core.data.tables.numbering import Numbering
from core.data.tables.numbers import Numerals

MOST = 0.8
"""The share of filled cells that must be numbers or dates for the rest to count as slips. A round figure."""


@dataclass(frozen=True)
class Words:
    distinct: pa.Array
    codes: np.ndarray
    """(N,): each cell's position in `distinct`."""
    missing_marks: tuple[str, ...] = MISSING
    numbering: Numbering = field(default_factory=Numbering)

    @classmethod
    def of(cls, cells: pa.ChunkedArray, missing_marks: tuple[str, ...] = MISSING) -> "Words":
        encoded = cells.fill_null("").combine_chunks().dictionary_encode()
        distinct = encoded.dictionary
        # Accents can be stored in two ways, and digits and letters in two widths.
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            distinct = pa.array([unicodedata.normalize("NFKC", text) for text in distinct.to_pylist()])
        tidied = pc.utf8_trim(distinct, " \t\r\n\0\u200b\ufeff").dictionary_encode()
        return cls(tidied.dictionary, tidied.indices.to_numpy()[encoded.indices.to_numpy()], missing_marks)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def filled(self) -> np.ndarray:
        return ~self.among(self.missing_marks)

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals.parse(self.distinct)

    def among(self, words: tuple[str, ...]) -> np.ndarray:
        return pc.is_in(pc.utf8_lower(self.distinct), pa.array(words)).to_numpy(zero_copy_only=False)

    def matching(self, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(self.distinct, pattern).to_numpy(zero_copy_only=False)

    def mostly(self, which: np.ndarray) -> bool:
        return bool(self.counts[which].sum() >= max(1, MOST * self.counts[self.filled].sum()))

    @cached_property
    def are_numbers(self) -> bool:
        """Digits padded with zeros to one length, such as postcodes, are names and not amounts."""
        if not self.mostly(self.matching(r"^\PL{0,4}(\pL{0,3}\PL*\d|(?i:inf))") & self.filled):
            return False
        lengths = pc.binary_length(self.distinct).to_numpy()[self.filled]
        padded = lengths.min() == lengths.max() > 3 and self.mostly(self.matching(r"^\d+$"))
        return not (padded and self.matching(r"^0\d").any()) and self.mostly(self.numerals.readable)

    def by_row(self, which: np.ndarray) -> dict[int, str]:
        """The text of each row whose cell is one of `which`."""
        rows = np.flatnonzero(which[self.codes])
        return dict(zip(rows.tolist(), self.distinct.take(self.codes[rows]).to_pylist(), strict=True))

    def first(self, which: np.ndarray) -> str:
        row = which[self.codes].argmax()
        return f"“{self.distinct[self.codes[row]].as_py():.40}” in row {self.numbering.of(int(row)):,}"
