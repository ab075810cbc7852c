"""How much netassay will read, and what it says about a file that it cannot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from core.base.errors import InputError

# Round numbers, chosen and not measured: far above ordinary data, and meant to refuse a damaged or hostile file before
# it fills the memory. Pillow itself warns of images from 89 million pixels.
FILE_BYTES = 4 * 10**9
UNPACKED_BYTES = 8 * 10**9
FILES = 2_000_000
IMAGE_PIXELS = 80_000_000
DECODED_BYTES = 2 * 10**9
ROWS = 20_000_000
COLUMNS = 20_000
CELLS = 500_000_000
SHEET_CELLS = 60_000_000


def check(name: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{name} is too large: it has at least {amount:,} {unit}, and the limit is {limit:,}.")


def check_table(name: str, rows: int, columns: int) -> None:
    check(name, rows, ROWS, "rows")
    check(name, columns, COLUMNS, "columns")
    check(name, rows * columns, CELLS, "cells")


@contextmanager
def reading(name: str, what: str) -> Iterator[None]:
    """Turn a parser's failure into one message. On damaged bytes, parsers raise errors of nearly every type."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"{name} cannot be read as {what}. It may be damaged, cut short or misnamed.") from error


def some(names: Sequence[str], most: int = 6) -> str:
    """The start of a list, for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")
