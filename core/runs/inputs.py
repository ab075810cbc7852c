"""The record of which files a run read, so that it resumes on the same ones or not at all."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from core.base.errors import InputError
from core.base.files import home, watching_inputs, write_whole
from core.base.formats import opening_stored
from core.runs.run import Run


@contextmanager
def same_inputs(run: Run) -> Iterator[list[str]]:
    """Check the files that the run read before, and record those that it reads now. Yields notes for the result."""
    inputs = _Inputs(run)
    with chdir(Path() if inputs.moved else run.started_in):
        inputs.check()
        with watching_inputs(inputs.add):
            yield inputs.notes


class _Inputs:
    def __init__(self, run: Run) -> None:
        self.run, self.file = run, run.folder / "inputs.json"
        self.moved = not run.started_in.is_dir()
        self.notes: list[str] = []
        with opening_stored(f"Run {run.id} cannot be resumed: its {self.file.name} is damaged. Start a new run."):
            self.digests: dict[str, str] = dict(json.loads(self.file.read_bytes())) if self.file.exists() else {}

    def check(self) -> None:
        for path, digest in ((Path(name), digest) for name, digest in self.digests.items()):
            if path.exists() and _digest(path) == digest:
                continue
            if self.moved and not path.is_absolute():
                raise self._refusal(
                    f"the folder {self.run.started_in} is gone, and the {path} that it read is not in this one",
                    "Resume from the folder's new place",
                )
            change = "has changed since it started" if path.exists() else "is gone"
            raise self._refusal(f"{path} {change}", "Put it back as it was")

    def add(self, path: Path) -> None:
        # A run may read what it has made itself, such as a new model.
        if str(path) in self.digests or path.absolute().is_relative_to(self.run.folder.absolute()):
            return
        if self.moved and not path.is_absolute():
            raise self._refusal(f"the folder {self.run.started_in}, which held {path}, is gone", "Put the folder back")
        if not path.exists():
            return
        # The run waited in the queue, was stopped before it read this, or is from a version that kept no record.
        if self.run.created.timestamp() < path.stat().st_mtime <= time.time():
            self.notes.append(f"{path.name} was saved after this run was started. The result is for what it holds now.")
        self.digests[str(path)] = _digest(path)
        write_whole(self.file, json.dumps(self.digests, indent=1).encode())

    def _refusal(self, cause: str, remedy: str) -> InputError:
        return InputError(f"Run {self.run.id} cannot be resumed: {cause}. {remedy}, or start a new run.")


def _digest(path: Path) -> str:
    """Of a file's bytes. Of a folder's names, sizes and times, since a run may read only a few of its many images."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(json.dumps(sorted(_listing(path))).encode()).hexdigest()


def _listing(folder: Path) -> Iterator[tuple[str, int, int]]:
    """Without hidden files, which file managers rewrite, and without netassay's own."""
    seen = {home().resolve()} - {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = Path(parent).relative_to(folder).as_posix()
        for name in names:
            if not name.startswith("."):
                with suppress(OSError):  # A link to nothing.
                    facts = Path(parent, name).stat()
                    yield f"{inside}/{name}", facts.st_size, facts.st_mtime_ns
