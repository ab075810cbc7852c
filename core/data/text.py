"""Bytes into text."""

import chardet

from core.base.errors import InputError
from core.data.entries import Entry

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
"""Legacy encodings look alike, so only the likeliest are candidates. The user can name any other."""


def encoding_of(name: str, content: bytes) -> str:
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a text file in a usual encoding. Check its ending, or save it as UTF-8.")
    return encoding.lower()


def decode(entry: Entry, encoding: str | None = None) -> str:
    content = entry.read()
    return content.decode(encoding or encoding_of(entry.name, content)).removeprefix("\ufeff")
