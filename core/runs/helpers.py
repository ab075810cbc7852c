"""Short work that a page waits for, such as a preview, done in another process.

A small file can take gigabytes to read, or crash its reader. Here that costs the server nothing.
"""

import logging
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from queue import LifoQueue
from threading import Lock
from time import monotonic
from typing import Any, TypeVar

import psutil
from loky.backend import get_context

from core.base.cache import cache_in
from core.base.errors import InputError, explain
from core.runs.parent import end_with_parent
from core.runs.workspace import Workspace

T = TypeVar("T")

_PROCESSES = 2
"""So that one person's slow file holds up nobody else. The second is started only when the first is busy."""
_KEPT_BYTES = 1.5e9
"""A process that holds more after its work is ended, to give that back. With PyTorch loaded it has about half."""
_LOOK_EVERY = 0.05
"""Seconds. A round number."""
# PYTHONSAFEPATH: a file in the current folder must not be imported in a library's place.
_ENVIRONMENT = {"PYTHONSAFEPATH": "1"}


class HelperPool:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        """The first process starts at once, and imports the modules in `preload` while it has nothing to do."""
        self._preload = tuple(preload)
        self._free: LifoQueue[_Helper | None] = LifoQueue()
        for _ in range(_PROCESSES - 1):
            self._free.put(None)
        self._free.put(_Helper(self._preload))
        self._one_at_a_time: dict[Workspace, Lock] = {}

    def call(self, work: Callable[[], T], workspace: Workspace, *, most_seconds: float, most_bytes: float) -> T:
        """`work()`, which must pickle, as must its answer.

        Raises InputError if the work fails or takes too much memory, and OSError if a second try might go better.
        """
        with self._one_at_a_time.setdefault(workspace, Lock()):
            helper = self._free.get()
            try:
                if helper is None or not helper.process.is_alive():
                    helper = _Helper(self._preload)
                answer = helper.call(work, workspace, most_seconds, most_bytes)
            finally:
                self._free.put(helper)
        if isinstance(answer, InputError | OSError):
            raise answer
        return answer


class _Helper:
    def __init__(self, preload: Sequence[str]) -> None:
        context = get_context("loky")
        self._pipe, other_end = context.Pipe()
        self.process = context.Process(
            target=_serve, args=(os.getpid(), other_end, preload), daemon=True, env=_ENVIRONMENT
        )
        self.process.start()
        other_end.close()
        self._usage = psutil.Process(self.process.pid)

    def call(self, work: Callable[[], Any], workspace: Workspace, most_seconds: float, most_bytes: float) -> Any:
        """The work's answer or its error, or the error that says why there is neither."""
        deadline, reusable = monotonic() + most_seconds, False
        try:
            self._pipe.send((work, workspace.cache))
            while not self._pipe.poll(_LOOK_EVERY):
                if self._usage.memory_info().rss > most_bytes:
                    return InputError(
                        f"Reading this takes over {most_bytes / 1e9:g} GB of memory, more than this server gives a "
                        "visitor. Use a smaller file."
                    )
                if monotonic() > deadline:
                    return TimeoutError(
                        0, f"Reading this took over {most_seconds:g} s. Try again, or use a smaller file"
                    )
            answer = self._pipe.recv()
            reusable = self._usage.memory_info().rss <= _KEPT_BYTES
            return answer
        except (EOFError, OSError, psutil.Error):
            return ChildProcessError(0, "Reading this stopped abruptly. The file may be damaged, or too large")
        finally:
            if not reusable:
                with suppress(psutil.Error):
                    self._usage.kill()
                self.process.join()


def _serve(server: int, pipe: Connection, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent(server)
    unloaded = list(preload)
    with suppress(EOFError):
        while True:
            while unloaded and not pipe.poll():
                import_module(unloaded.pop(0))
            pipe.send(_answer(*pipe.recv()))


def _answer(work: Callable[[], Any], cache: Path) -> Any:
    try:
        with cache_in(cache):
            return work()
    except OSError as error:
        return error
    except Exception as error:
        if not isinstance(error, InputError):
            logging.exception("Could not read for a page")
        return InputError(explain(error))
