"""Carrying out a run in this process, and keeping its folder up to date."""

import shutil
from collections.abc import Callable
from contextlib import chdir, suppress
from time import monotonic

from core.base.errors import explain
from core.base.files import write_whole
from core.base.progress import Progress
from core.base.result import Result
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
        status = Status(state="running", message=message, fraction=fraction, seconds_left=left, curves=self.curves)
        self.run.report(status)
        self.watch(status)

    def point(self, curve: str, value: float) -> None:
        self.curves.setdefault(curve, []).append(value)


def execute(run: Run, scheduler: str | None = None, watch: Callable[[Status], None] = lambda status: None) -> Result:
    """Run, or resume, and save the result. A failure is recorded in the run and raised."""
    reporter = _Reporter(run, watch)
    files, pieces, reserve = run.folder / "files", run.folder / "pieces", run.folder / "reserve"
    try:
        # Given up on failure, so that even a full disk has room to say what happened.
        write_whole(reserve, bytes(16384))
        reporter.step(0.0, "Reading the inputs")
        files.mkdir(exist_ok=True)
        job = Job(Progress(reporter.step, reporter.point), Spread(scheduler, pieces), files)
        with chdir(run.started_in):
            result = run.request().run(job)
        result.save(run.folder / "result.json")
    except (Exception, KeyboardInterrupt) as error:
        reserve.unlink(missing_ok=True)
        stopped = isinstance(error, KeyboardInterrupt)
        with suppress(OSError):
            run.report(Status(state="cancelled") if stopped else Status(state="failed", message=explain(error)))
        raise
    shutil.rmtree(pieces, ignore_errors=True)
    reserve.unlink()
    (run.folder / "status.json").unlink()
    return result
