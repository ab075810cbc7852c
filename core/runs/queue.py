"""Runs wait their turn for one warm worker process."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Condition, Event, Thread

from core.base.errors import InputError
from core.base.files import home
from core.runs.limits import VisitorLimits
from core.runs.run import Run, Status
from core.runs.turns import Entry, Turns
from core.runs.workspace import Workspace

_DIED = "The worker stopped in mid-run. The system may have ended it for lack of memory."
_UNRECORDED = "The run stopped and could not record why. The disk may be full."
_MADE_WAY = "Paused so that others get a turn. Parts that had finished are kept."
_LOOK_EVERY = 0.5
"""Seconds between looks at the time and the disk space that a run has taken. A round number."""


class JobQueue:
    """Stopping a run kills the worker, which ends any library call at once. A fresh one takes its place."""

    def __init__(self, preload: Sequence[str] = (), limits: VisitorLimits = VisitorLimits()) -> None:
        """The worker imports the modules in `preload` while it has nothing to do.

        `limits` hold for the runs of every workspace but the owner's, which is `home()`.
        """
        self.device: str | None = None
        # A killed worker's pool leaves semaphores to their tracker, which frees them but would warn of it.
        self._command = [sys.executable, "-P", "-Wignore:resource_tracker", "-m", "core.runs.worker", str(os.getpid())]
        self._preload, self._unloaded = list(preload), list(preload)
        self._limits = limits
        self._turns = Turns()
        self._current: Entry | None = None
        self._stopped_as: Status | None = None
        """What becomes of the current run, once the worker has been killed on purpose."""
        self._closed = Event()
        self._changed = Condition()
        self._worker = self._spawn()
        self._threads = [Thread(target=work, daemon=True) for work in (self._serve, self._keep_limits)]
        for thread in self._threads:
            thread.start()

    def submit(self, run: Run) -> None:
        with self._changed:
            status = run.status()
            in_other_hands = status.active and status.owner != os.getpid()
            if self.ahead_of(run) is None and not in_other_hands:
                # On a full disk the run still gets its turn, and then fails with the cause.
                with suppress(OSError):
                    run.report(Status(state="queued"))
                self._turns.waiting.append(Entry(run))
                self._changed.notify_all()

    def line(self) -> list[Entry]:
        """The run in progress, and then those that wait, in the order in which they will go."""
        with self._changed:
            return ([self._current] if self._current else []) + self._turns.in_order()

    def ahead_of(self, run: Run) -> int | None:
        """How many runs go before this one, or None if it is not in this queue."""
        runs = [entry.run for entry in self.line()]
        return runs.index(run) if run in runs else None

    def cancel(self, run: Run, message: str = "") -> None:
        """Returns once nothing writes to the run any more."""
        cancelled = Status(state="cancelled", message=message)
        with self._changed:
            if (stopped := self._current) and stopped.run == run:
                self._stop(cancelled)
                self._changed.wait_for(lambda: self._current is not stopped)
            for entry in list(self._turns.waiting):
                if entry.run == run:
                    self._turns.waiting.remove(entry)
                    run.report_end(cancelled)

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._worker.kill()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _stop(self, status: Status) -> None:
        self._stopped_as = status
        self._worker.kill()

    def _keep_limits(self) -> None:
        """Time is counted in looks at a run that computes, so a worker's start-up and a sleeping laptop cost none."""
        while not self._closed.wait(_LOOK_EVERY):
            entry = self._current
            if entry is None or entry.run.status().state != "running":
                continue
            entry.seconds += _LOOK_EVERY
            entry.turn_seconds += _LOOK_EVERY
            if entry.workspace.folder != home() and (status := self._past_a_limit(entry)):
                with self._changed:
                    if entry is self._current and self._stopped_as is None:
                        self._stop(status)

    def _past_a_limit(self, entry: Entry) -> Status | None:
        limits = self._limits
        try:
            Workspace(entry.workspace.folder, limits.disk_bytes).make_room()
        except InputError as error:
            return Status(state="failed", message=str(error))
        if entry.seconds > 60 * limits.run_minutes:
            message = (
                f"This server stops a visitor's run after {limits.run_minutes:g} min. "
                "Resume it, or start one with fewer inputs or less effort."
            )
            return Status(state="failed", message=message)
        with self._changed:
            if entry.turn_seconds > 60 * limits.turn_minutes and self._turns.holds_up_a_new_run(entry):
                return Status(state="queued", message=_MADE_WAY)
        return None

    def _spawn(self) -> subprocess.Popen[str]:
        return subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def _answer(self) -> str:
        assert self._worker.stdout
        return self._worker.stdout.readline().strip()

    def _replace_worker(self) -> None:
        self._reap()
        self._worker, self._unloaded = self._spawn(), list(self._preload)

    def _reap(self) -> None:
        self._worker.kill()
        # ValueError: its pipes are closed already.
        with suppress(OSError, ValueError):
            self._worker.communicate()

    def _serve(self) -> None:
        self.device = self._answer() or None
        while task := self._next():
            if isinstance(task, Run):
                self._finish(worker_lives=self._ask("execute", str(task.folder)))
            elif not self._ask("import", task):
                # The next run starts a new worker. Starting one now could repeat the crash for ever.
                self._reap()
                self._unloaded.clear()
        self._reap()

    def _ask(self, action: str, target: str) -> bool:
        """Have the worker do one task. Returns whether it lived through it."""
        assert self._worker.stdin
        with suppress(OSError):
            print(json.dumps([action, target]), file=self._worker.stdin)
        # A fresh worker names its device before anything else.
        while (answer := self._answer()) not in ("finished", ""):
            self.device = answer
        return bool(answer)

    def _next(self) -> Run | str | None:
        """A run to execute, or else a module to import. None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._turns.waiting or self._unloaded or self._closed.is_set())
            if self._closed.is_set():
                return None
            if not self._turns.waiting:
                return self._unloaded.pop(0)
            if self._worker.poll() is not None:
                self._replace_worker()
            self._current = self._turns.take()
            return self._current.run

    def _finish(self, worker_lives: bool) -> None:
        with self._changed:
            assert self._current
            if not self._closed.is_set():
                self._record_end(self._current, self._stopped_as, worker_lives)
            self._current = self._stopped_as = None
            self._changed.notify_all()

    def _record_end(self, entry: Entry, stopped_as: Status | None, worker_lives: bool) -> None:
        """Where the worker could not."""
        run = entry.run
        if worker_lives and stopped_as is None:
            status = run.status()
            if status.active and status.owner in (os.getpid(), self._worker.pid):
                run.report_end(Status(state="failed", message=_UNRECORDED))
            return
        self._replace_worker()
        if run.status().state == "done":
            return
        run.report_end(stopped_as or Status(state="failed", message=_DIED))
        if stopped_as and stopped_as.active:
            self._turns.waiting.insert(0, Entry(run, entry.seconds, made_way=True))
