"""Arrays that were dear to compute, kept on disk under a key. Whatever is missing or damaged is computed again."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from core.base.errors import InputError
from core.base.files import home, write_whole

LIMIT_VARIABLE = "NETASSAY_CACHE_GB"
_USUAL_LIMIT_GB = 4.0
"""Room for the patch features of about 5,000 photographs."""
_PRUNE_EVERY = 0.05
"""The share of the limit that a process may write between two looks at the whole cache."""

_folder: ContextVar[Path | None] = ContextVar("cache_folder", default=None)
_room: dict[Path, float] = {}
"""For each folder, the bytes that this process may still write before it prunes."""


def cache_folder() -> Path:
    return _folder.get() or home() / "cache"


@contextmanager
def cache_in(folder: Path) -> Iterator[None]:
    """Use this folder in the block, so that one person's cache is not another's."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def read_cached(kind: str, key: str) -> dict[str, np.ndarray] | None:
    path = _path(kind, key)
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        os.utime(path)
    except (OSError, SafetensorError):
        return None
    return arrays


def write_cached(kind: str, key: str, arrays: Mapping[str, np.ndarray]) -> None:
    """`kind` names a folder. A full disk is no error: the arrays are then not kept."""
    content = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    folder, limit = cache_folder(), _limit()
    if len(content) > limit:
        return
    with suppress(OSError):
        write_whole(_path(kind, key), content)
    _room[folder] = _room.get(folder, 0) - len(content)
    if _room[folder] < 0:
        _room[folder] = _PRUNE_EVERY * limit
        prune_cache(folder, limit - _room[folder])


def _path(kind: str, key: str) -> Path:
    return cache_folder() / kind / f"{hashlib.sha256(key.encode()).hexdigest()[:40]}.safetensors"


def _limit() -> float:
    stated = os.environ.get(LIMIT_VARIABLE) or _USUAL_LIMIT_GB
    try:
        return float(stated) * 1e9
    except ValueError:
        raise InputError(f"{LIMIT_VARIABLE} must be a number of gigabytes, such as 4, and not {stated}.") from None


def prune_cache(folder: Path, size: float) -> None:
    """Remove the files that were used longest ago, until the rest fit in `size` bytes."""
    files = []
    for path in folder.rglob("*"):
        # Another process may be pruning too.
        with suppress(OSError):
            if path.is_file():
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
    for _, length, path in sorted(files, reverse=True):
        size -= length
        if size < 0:
            with suppress(OSError):
                path.unlink()
