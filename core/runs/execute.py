"""Carrying out a run in this process, and keeping its folder up to date."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from filelock import FileLock, Timeout

from core.base.errors import InputError, explain
from core.base.files import write_whole
from core.base.progress import Progress
from core.base.result import Result
from core.runs.inputs import same_inputs
from core.runs.request import Job
from core.runs.run import Run, Status
from core.runs.spread import Spread

_REPORT_EVERY = 0.25
"""Seconds. A round number: often enough for a progress bar."""


class _Reporter:
    """Turns a method's many progress calls into a few statuses a second."""

    def __init__(self, run: Run, watch: Callable[[Status], None]) -> None:
        self.run, self.watch = run, watch
        self.curves: dict[str, list[float]] = {}
        self.parts: dict[str, str] = {}
        self.last = Status(state="running")
        self.reported = -_REPORT_EVERY
        self.first: tuple[float, float] | None = None

    def step(self, fraction: float, message: str) -> None:
        now = monotonic()
        # Time left is measured from the first real step, so loading and resumed work do not distort it.
        if self.first is None and fraction > 0:
            self.first = (now, fraction)
        if now - self.reported < _REPORT_EVERY:
            return
        self.reported = now
        start, before = self.first or (now, fraction)
        known = now - start > 1 and fraction > before
        left = (now - start) * (1 - fraction) / (fraction - before) if known else None
        self._report(Status(state="running", message=message, fraction=fraction, seconds_left=left, curves=self.curves))

    def announce(self, part: str, text: str) -> None:
        self.parts[part] = text
        self._report(self.last)

    def _report(self, status: Status) -> None:
        self.last = status = status.model_copy(update={"parts": dict(self.parts)})
        # On Windows a reader can hold the file for long. The next status is soon enough.
        with suppress(PermissionError):
            self.run.report(status)
        self.watch(status)

    def point(self, curve: str, value: float) -> None:
        self.curves.setdefault(curve, []).append(value)


def execute(run: Run, scheduler: str | None = None, watch: Callable[[Status], None] = lambda status: None) -> Result:
    """Run, or resume, and save the result. A failure is recorded in the run and raised."""
    if run.status().state == "done":
        return run.result()
    lock = FileLock(run.folder / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Run {run.id} is still in progress.") from None
    try:
        # Another process may have finished it just before the lock was free.
        result = run.result() if run.status().state == "done" else _compute(run, scheduler, _Reporter(run, watch))
    finally:
        lock.release()
    shutil.rmtree(run.folder / "pieces", ignore_errors=True)
    for name in ("reserve", "status.json", "lock"):
        with suppress(OSError):
            (run.folder / name).unlink()
    return result


def _compute(run: Run, scheduler: str | None, reporter: _Reporter) -> Result:
    files, pieces, reserve = run.folder / "files", run.folder / "pieces", run.folder / "reserve"
    try:
        # Given up on failure, so that even a full disk has room to say what happened.
        write_whole(reserve, bytes(16384))
        reporter.step(0.0, "Reading the inputs")
        files.mkdir(exist_ok=True)
        job = Job(Progress(reporter.step, reporter.point, reporter.announce), Spread(scheduler, pieces), files)
        with same_inputs(run) as notes:
            result = run.request().run(job)
        result = result.model_copy(update={"notes": [*notes, *result.notes]})
        result.save(run.folder / "result.json")
    except (Exception, KeyboardInterrupt) as error:
        with suppress(OSError):
            reserve.unlink()
        if isinstance(error, KeyboardInterrupt):
            run.report_end(Status(state="cancelled"))
        else:
            run.report_end(Status(state="failed", message=explain(error), bad_input=isinstance(error, InputError)))
        raise
    return result
