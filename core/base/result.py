"""What every analysis returns."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np
from pydantic import Field

from core.base.records import Record


class Result(Record):
    """Each method adds its `config` and its evidence."""

    finding: str
    """The answer in plain words. Like `notes`, it may hold users' text and is never markup."""
    notes: list[str] = Field(default_factory=list)
    """What else a reader must know: caveats, and how the inputs were read."""
    fingerprints: dict[str, str]
    seconds: dict[str, float]
    device: str

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. Methods extend it; arrays and NumPy numbers are welcome."""
        return self.model_dump(include={"finding", "notes", "config", "fingerprints", "seconds", "device"})

    def details(self) -> list[dict[str, Any]]:
        """The rows of a small table to print under the finding, in the terminal and in reports."""
        return []

    def account(self) -> list[str]:
        """The lines that the command prints above that table."""
        return [self.finding, *self.notes]

    def unmet(self) -> list[str]:
        """What the user required of the result and did not get, in words. Any makes the command exit with 3."""
        return []


def fingerprint(*arrays: np.ndarray | None) -> str:
    """A SHA-256 of the arrays' types, shapes and values."""
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


@contextmanager
def timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    """Add the time that the block takes to `seconds[name]`."""
    start = perf_counter()
    yield
    seconds[name] = seconds.get(name, 0.0) + perf_counter() - start
