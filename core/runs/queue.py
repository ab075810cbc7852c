"""Runs wait their turn for one warm worker process."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Condition, Thread

from core.runs.run import Run, Status

_DIED = "The worker stopped in mid-run. The system may have ended it for lack of memory."
_UNRECORDED = "The run stopped and could not record why. The disk may be full."


class JobQueue:
    """Cancelling kills the worker, which stops any library call at once. A fresh one takes its place."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        """The worker imports the modules in `preload` while it has nothing to do."""
        self.device: str | None = None
        # A killed worker's pool leaves semaphores to their tracker, which frees them but would warn of it.
        self._command = [sys.executable, "-P", "-Wignore:resource_tracker", "-m", "core.runs.worker", str(os.getpid())]
        self._preload = list(preload)
        self._unloaded = list(preload)
        self._waiting: list[Run] = []
        self._current: Run | None = None
        self._cancelled = self._closed = False
        self._changed = Condition()
        self._worker = self._spawn()
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, run: Run) -> None:
        with self._changed:
            status = run.status()
            in_other_hands = status.active and status.owner != os.getpid()
            if run != self._current and run not in self._waiting and not in_other_hands:
                # On a full disk the run still gets its turn, and then fails with the cause.
                with suppress(OSError):
                    run.report(Status(state="queued"))
                self._waiting.append(run)
                self._changed.notify_all()

    def ahead_of(self, run: Run) -> int | None:
        """How many runs go before this one, or None if it is not in this queue."""
        with self._changed:
            line = ([self._current] if self._current else []) + self._waiting
            return line.index(run) if run in line else None

    def cancel(self, run: Run) -> None:
        """Returns once nothing writes to the run any more."""
        with self._changed:
            if run in self._waiting:
                self._waiting.remove(run)
                run.report_end(Status(state="cancelled"))
            elif run == self._current:
                self._cancelled = True
                self._worker.kill()
                self._changed.wait_for(lambda: self._current != run)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._worker.kill()
            self._changed.notify_all()
        self._thread.join()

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
                self._finish(task, worker_lives=self._ask("execute", str(task.folder)))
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
            self._changed.wait_for(lambda: self._waiting or self._unloaded or self._closed)
            if self._closed:
                return None
            if not self._waiting:
                return self._unloaded.pop(0)
            if self._worker.poll() is not None:
                self._replace_worker()
            self._current, self._cancelled = self._waiting.pop(0), False
            return self._current

    def _finish(self, run: Run, worker_lives: bool) -> None:
        with self._changed:
            if not self._closed and (self._cancelled or not worker_lives):
                self._replace_worker()
                if run.status().state != "done":
                    run.report_end(
                        Status(state="cancelled") if self._cancelled else Status(state="failed", message=_DIED)
                    )
            elif (
                not self._closed and (status := run.status()).active and status.owner in (os.getpid(), self._worker.pid)
            ):
                run.report_end(Status(state="failed", message=_UNRECORDED))
            self._current = None
            self._changed.notify_all()
