"""Where files live, and how they are written."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from time import sleep
from typing import TypeVar
from uuid import uuid4

from core.base.errors import InputError

SAMPLES = Path(__file__).parents[2] / "sample_models"
SAMPLE_PREFIX = "sample:"
OWNER_ONLY = 0o700

_DEFAULT_HOME = "~/.netassay"
_PRIVATE_FOLDERS = ("runs", "uploads", "visitors", "cache", "datasets")
"""What netassay keeps in `home()`. That folder itself may be one that the user has other uses for."""
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5)
"""Seconds between tries at a file that is in use. Round numbers that add up to about one second."""

_input_watcher: ContextVar[Callable[[Path], None] | None] = ContextVar("input_watcher", default=None)

T = TypeVar("T")


def home() -> Path:
    """The folder of saved runs and uploads."""
    return Path(os.environ.get("NETASSAY_HOME") or _DEFAULT_HOME).expanduser().absolute()


def locate(source: str | Path) -> Path:
    """The file or folder that a user means: a path, or `sample:NAME` for one that ships with netassay."""
    if not str(source).startswith(SAMPLE_PREFIX):
        path = Path(source).expanduser()
        if watcher := _input_watcher.get():
            watcher(path)
        if not path.exists():
            raise InputError(f"There is no file or folder named {source}.")
        return path
    samples = {
        path.relative_to(SAMPLES).with_suffix("").as_posix(): path
        for path in sorted(SAMPLES.rglob("*"))
        if path.suffix in {".safetensors", ".npz", ".csv", ".zip"} and path.relative_to(SAMPLES).parts[0] != "runs"
    }
    name = str(source).removeprefix(SAMPLE_PREFIX)
    if name not in samples:
        raise InputError(f"There is no sample named {name}. The samples are {', '.join(samples)}.")
    return samples[name]


@contextmanager
def watching_inputs(watcher: Callable[[Path], None]) -> Iterator[None]:
    """Tell `watcher` of each path, samples apart, that `locate` is asked for in the block."""
    token = _input_watcher.set(watcher)
    try:
        yield
    finally:
        _input_watcher.reset(token)


def make_folder(folder: Path) -> None:
    """Create a folder and its parents. What netassay keeps in `home()` is closed to the machine's other users."""
    root = home()
    for name in _PRIVATE_FOLDERS:
        if folder.absolute().is_relative_to(root / name):
            root.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
            (root / name).mkdir(OWNER_ONLY, exist_ok=True)
            # Earlier versions left these open. Some drives have no permissions to set.
            with suppress(OSError):
                (root / name).chmod(OWNER_ONLY)
                if root == Path(_DEFAULT_HOME).expanduser():
                    root.chmod(OWNER_ONLY)
    folder.mkdir(parents=True, exist_ok=True)


def folder_bytes(folder: Path) -> int:
    """The size of all the files under a folder, some of which may be removed meanwhile."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place in one step if the block ends well.

    So a crash or a full disk never leaves half a file: `with replacing(path) as draft, draft.open("wb") as file`.
    """
    make_folder(path.parent)
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        yield draft
        with suppress(OSError):
            shutil.copymode(path, draft)
        retry_while_in_use(lambda: draft.replace(path))
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """`replacing`, for content that is already in memory."""
    with replacing(path) as draft:
        draft.write_bytes(content)


def remove_file(path: Path) -> None:
    retry_while_in_use(lambda: path.unlink(missing_ok=True))


def retry_while_in_use(action: Callable[[], T]) -> T:
    """Windows refuses to replace or remove a file while it is read, and to read one while it is replaced."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action()
        sleep(pause)
    return action()
