"""The version of each kind of file that netassay stores, and the one check of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal
from zipfile import BadZipFile

from safetensors import SafetensorError

from core.base.errors import InputError

Stored = Literal["run", "model", "detector", "transform", "seal", "index", "scorecard"]
FORMATS: dict[Stored, int] = {
    "run": 3,
    "model": 3,
    "detector": 3,
    "transform": 1,
    "seal": 3,
    "index": 1,
    "scorecard": 1,
}
"""What this version writes. It opens these and all earlier ones. docs/architecture.md says what each added."""


def require_known_format(kind: Stored, found: int, name: str) -> None:
    if found > FORMATS[kind]:
        raise InputError(f"{name} was saved by a newer netassay. Upgrade to open it.")


@contextmanager
def opening_stored(message: str) -> Iterator[None]:
    """Give this message for whatever goes wrong with a stored file, unless the error already has one for the user."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OSError, EOFError, RuntimeError, BadZipFile, SafetensorError) as error:
        raise InputError(message) from error
