"""Bytes into text."""

import charset_normalizer

from core.base.errors import InputError
from core.data.entries import Entry

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]
"""Legacy encodings look alike, so only the likeliest are candidates. The user can name any other."""


def encoding_of(name: str, content: bytes) -> str:
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise InputError(f"{name} is not text in a usual encoding. Save it as UTF-8, or give its --encoding.")
    return match.encoding


def decode(entry: Entry, encoding: str | None = None) -> str:
    content = entry.read()
    return content.decode(encoding or encoding_of(entry.name, content)).removeprefix("\ufeff")
