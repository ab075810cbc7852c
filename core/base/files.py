"""Where files live, and how they are written."""

import os
from pathlib import Path
from uuid import uuid4

from core.base.errors import InputError

SAMPLES = Path(__file__).parents[2] / "sample_models"
SAMPLE_PREFIX = "sample:"


def home() -> Path:
    """The folder of saved runs and uploads."""
    return Path(os.environ.get("NETASSAY_HOME") or "~/.netassay").expanduser().absolute()


def locate(source: str | Path) -> Path:
    """The file or folder that a user means: a path, or `sample:NAME` for one that ships with netassay."""
    if not str(source).startswith(SAMPLE_PREFIX):
        path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"There is no file or folder named {source}.")
        return path
    samples = {
        path.relative_to(SAMPLES).with_suffix("").as_posix(): path
        for path in sorted(SAMPLES.rglob("*"))
        if path.suffix in {".safetensors", ".npz", ".csv"} and path.relative_to(SAMPLES).parts[0] != "runs"
    }
    name = str(source).removeprefix(SAMPLE_PREFIX)
    if name not in samples:
        raise InputError(f"There is no sample named {name}. The samples are {', '.join(samples)}.")
    return samples[name]


def short_name(source: str | Path) -> str:
    """What to call a file or a sample: its name without folder, prefix or suffix."""
    return Path(str(source).removeprefix(SAMPLE_PREFIX)).stem


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a crash or a full disk never leaves half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
