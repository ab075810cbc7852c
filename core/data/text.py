"""Bytes into text."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager

import chardet

from core.base.errors import InputError
from core.data.entries import Entry

_READ_UNASKED = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
_ASKED_ABOUT = "cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp874 cp932 cp949 koi8-r euc_jis_2004 big5hkscs".split()  # noqa: SIM905
"""Legacy encodings look too much alike to choose among these without the user."""

# chardet's confidence in a table is low even when it is right: under 0.001 for a lone £ or µ. So it counts as
# negligible only for text of some variety, or beside a better one. The first two numbers are a judgement. The next two
# come from a sweep over 680 made-up tables in 13 encodings, as the pair that best told the foreign ones from the rest.
_NEGLIGIBLE = 0.002
_ENOUGH_DISTINCT_BYTES = 7
_TIMES_LIKELIER = 2
_LEAST_CONFIDENCE = 0.04
_TIMES_LIKELIER_IF_LATIN = {"cp1250": 5, "cp1254": 5}
"""These share most letters with Windows-1252. In 400 Western lists of countries, they scored up to 4.4 times higher."""

_SAMPLED_LINES = 1000
"""Enough for any language, and a bound on the time. Not tuned."""


def encoding_of(name: str, content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    sample = _sample(content)
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_READ_UNASKED + _ASKED_ABOUT, compat_names=False
    )
    confidences = {guess["encoding"]: guess["confidence"] for guess in guesses}
    likeliest = guesses[0]["encoding"]
    if likeliest is None:
        raise InputError(f"{name} is not a text file in a usual encoding. Check its ending, or save it as UTF-8.")
    usual = next((encoding for encoding in confidences if encoding in _READ_UNASKED), "cp1252")
    confidence = confidences.get(usual, 0)
    times = _TIMES_LIKELIER_IF_LATIN.get(likeliest, _TIMES_LIKELIER)
    if confidences[likeliest] > max(_LEAST_CONFIDENCE, times * confidence):
        raise _unclear(name, f"{likeliest}, the likeliest")
    if confidence < _NEGLIGIBLE and sum(byte > 127 for byte in set(sample)) >= _ENOUGH_DISTINCT_BYTES:
        raise _unclear(name, "shift_jis or cp1251")
    return usual


def _unclear(name: str, example: str) -> InputError:
    return InputError(
        f"The encoding of {name} is unclear. Name it with --encoding (such as {example}), or save the file as UTF-8."
    )


def _sample(content: bytes) -> bytes:
    """The words that are not plain ASCII. Among a table's numbers, chardet rates all encodings alike."""
    if b"\0" in content:
        return content
    lines = itertools.islice((line for line in io.BytesIO(content) if not line.isascii()), _SAMPLED_LINES)
    words = dict.fromkeys(re.split(rb"[\x00-/;]+", b"".join(lines)))
    return b" ".join(word for word in words if not word.isascii()) + b"\n"


def known_encoding(encoding: str) -> str:
    """Python's own name for an encoding that a user gave."""
    try:
        "a".encode(encoding)  # Python also lists codecs that are not for text, such as hex.
    except LookupError:
        raise InputError(f"There is no encoding named {encoding}. Try utf-8, cp1252 or gbk.") from None
    return codecs.lookup(encoding).name


@contextmanager
def decoding(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{name} cannot be read in the encoding {encoding}. Name its own with --encoding, or save it as UTF-8."
        ) from error


def decode(entry: Entry, encoding: str | None = None) -> str:
    content = entry.read()
    encoding = known_encoding(encoding) if encoding else encoding_of(entry.name, content)
    with decoding(entry.name, encoding):
        return content.decode(encoding).removeprefix("\ufeff")
