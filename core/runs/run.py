"""One saved run: a folder with its request, its state and, once finished, its result."""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import psutil
from pydantic import BaseModel, Field

from core.base.errors import InputError
from core.base.files import (
    OWNER_ONLY,
    SAMPLE_PREFIX,
    SAMPLES,
    make_folder,
    remove_file,
    retry_while_in_use,
    write_whole,
)
from core.base.formats import FORMATS, opening_stored, require_known_format
from core.base.records import damaged_file
from core.base.result import Result
from core.runs.catalogue import ANALYSES
from core.runs.request import Request, request_type

SAMPLE_RUNS = SAMPLES / "runs"
_INTERRUPTED = "The run was interrupted: the program that ran it was stopped, or the disk was full."


class Status(BaseModel, ser_json_inf_nan="strings"):
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    message: str = ""
    bad_input: bool = False
    """Whether it failed on its files or settings, and so would fail again as it stands."""
    fraction: float = 0.0
    seconds_left: float | None = None
    curves: dict[str, list[float]] = Field(default_factory=dict)
    parts: dict[str, str] = Field(default_factory=dict)
    """What the parts of the work have found so far, in words."""
    owner: int = Field(default_factory=lambda: psutil.Process().pid)
    """The process that will finish the run."""
    written: float = Field(default_factory=time.time)

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    def owner_lives(self) -> bool:
        with suppress(psutil.Error):
            process = psutil.Process(self.owner)
            # A process younger than this status has only inherited the number.
            return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= self.written + 2
        return False


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def create(cls, folder: Path, request: Request, started_in: Path | None = None) -> "Run":
        run = cls(folder)
        stored = {
            "format": FORMATS["run"],
            "command": request.command,
            "created": time.time(),
            "started_in": started_in and str(started_in),
            "request": request.model_dump(mode="json"),
        }
        make_folder(folder.parent)
        try:
            folder.mkdir(OWNER_ONLY, exist_ok=True)
            run.rename(request.title())
            run.report(Status(state="queued"))
            write_whole(folder / "request.json", json.dumps(stored, indent=1).encode())
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return run

    @property
    def is_sample(self) -> bool:
        return self.folder.parent == SAMPLE_RUNS

    @property
    def id(self) -> str:
        return f"{SAMPLE_PREFIX}{self.folder.name}" if self.is_sample else self.folder.name

    @property
    def command(self) -> str:
        return self._stored["command"]

    @property
    def created(self) -> datetime:
        return datetime.fromtimestamp(self._stored["created"])

    @property
    def started_in(self) -> Path:
        """The folder that the request's relative paths refer to."""
        return Path(self._stored.get("started_in") or ".")

    @property
    def title(self) -> str:
        title = self.folder / "title.txt"
        return title.read_text("utf-8", "replace") if title.exists() else self.id

    @property
    def problem(self) -> str:
        """Why the run cannot be opened, or ""."""
        damaged = f"Run {self.id} cannot be opened: its request.json is damaged. Its other files are untouched."
        try:
            with opening_stored(damaged):
                require_known_format("run", self._stored["format"], f"Run {self.id}")
                return "" if self.created and self.command in ANALYSES else damaged
        except InputError as error:
            return str(error)

    @property
    def files(self) -> list[Path]:
        """What the run made for the user to take home."""
        return sorted(path for path in (self.folder / "files").rglob("[!.]*") if path.is_file())

    @property
    def revision(self) -> int:
        """It changes when the result is saved again, as when an anomaly run's threshold is moved."""
        saved = self.folder / "result.json"
        return saved.stat().st_mtime_ns if saved.exists() else 0

    def request(self) -> Request:
        return request_type(self.command).from_stored(self._stored["request"], self._stored["format"])

    def result(self) -> Result:
        if (status := self.status()).state != "done":
            raise InputError(f"Run {self.id} has no result: it is {status.state}. {status.message}".strip())
        return request_type(self.command).result_type.load(self.folder / "result.json")

    def status(self) -> Status:
        try:
            status = Status.model_validate_json(retry_while_in_use((self.folder / "status.json").read_bytes))
        except (OSError, ValueError):
            status = None
        cause = _INTERRUPTED
        # Checked second: a finishing run writes its result and then removes its status.
        if (result := self.folder / "result.json").exists():
            if not (damaged := damaged_file(result)):
                return Status(state="done", fraction=1.0)
            cause = f"Its {damaged.name} is missing or damaged. Resume the run to compute it again."
        if status is None or (status.active and not status.owner_lives()):
            return Status(state="failed", message=cause)
        return status

    def report(self, status: Status) -> None:
        write_whole(self.folder / "status.json", status.model_dump_json().encode())

    def report_end(self, status: Status) -> None:
        """Record a failure or a cancel. Even where nothing can be written, the run no longer looks active."""
        try:
            self.report(status)
        except OSError:
            with suppress(OSError):
                remove_file(self.folder / "status.json")
                self.report(status)

    def require_exists(self) -> None:
        if not self.folder.exists():
            raise InputError("This run has been deleted, perhaps in another tab.")

    def rename(self, title: str) -> None:
        self.require_exists()
        write_whole(self.folder / "title.txt", title.encode(errors="replace"))

    def delete(self) -> None:
        (self.folder / "request.json").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return json.loads((self.folder / "request.json").read_bytes())


def runs_in(folder: Path, sound: bool = True) -> list[Run]:
    """The runs in a folder, by name: those that can be opened, or else those that cannot."""
    runs = (Run(path.parent) for path in sorted(folder.glob("*/request.json")))
    return [run for run in runs if sound != bool(run.problem)]
