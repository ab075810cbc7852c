"""Processes on this machine that take one piece and one core each.

PyTorch's threads gain little on a small network, whose operations are over before they can be shared out.
"""

import os
import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import suppress
from functools import partial
from multiprocessing import current_process
from pathlib import Path
from queue import Empty
from time import monotonic
from typing import Any, Self

import loky
import psutil
from loky.backend import get_context

from core.base.cache import cache_folder, cache_in
from core.base.progress import Progress
from core.runs.parent import end_with_parent

_REPORT_EVERY = 0.2
"""Seconds."""
_IDLE_BYTES = 2**30
"""A worker with PyTorch loaded. Small runs peak at about 0.8 GB ("The whole product" in docs/figures.md)."""
# PYTHONSAFEPATH: a file in the current folder must not be imported in a library's place.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}

_updates: Any = None
"""In a worker: the queue of (piece, fraction, message) and (None, value, curve) that the parent process reads."""


def pool_size(cores: int, piece_bytes: int) -> int:
    """As many workers as these cores, a container's quota and the free memory allow."""
    if current_process().daemon:  # A worker of the caller's own pool, which may not have children.
        return 1
    return min(cores, loky.cpu_count(), psutil.virtual_memory().available // (_IDLE_BYTES + piece_bytes))


class LocalPool:
    """Workers start with the first piece, and end with the `with` block or with this process, however that ends."""

    def __init__(self, size: int) -> None:
        self._updates = get_context().Queue()
        self._workers = loky.ProcessPoolExecutor(
            size, initializer=_start_worker, initargs=(os.getpid(), self._updates), env=_ENVIRONMENT
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._workers.shutdown(kill_workers=True)
        self._updates.close()

    def run(
        self, work: Callable, shared: Any, pieces: Mapping[str, Any], progress: Progress
    ) -> Iterator[tuple[str, Any]]:
        """Each piece's name and outcome, as it finishes."""
        fractions = dict.fromkeys(pieces, 0.0)
        messages: dict[str, str] = {}
        try:
            task = partial(_run, work, shared, cache_folder())
            running = {self._workers.submit(task, name, piece): name for name, piece in pieces.items()}
            while running:
                finished = wait(running, _REPORT_EVERY, FIRST_COMPLETED).done
                for name, value, text in self._received():
                    if name is None:
                        progress.point(text, value)
                    elif name in running.values():
                        fractions[name], messages[name] = value, text
                for future in finished:
                    name = running.pop(future)
                    fractions[name] = 1.0
                    messages.pop(name, None)
                    yield name, future.result()
                progress(sum(fractions.values()) / len(pieces), next(iter(messages.values()), ""))
        except BrokenExecutor as error:
            raise ChildProcessError(0, "A training process was stopped, perhaps for lack of memory") from error

    def _received(self) -> Iterator[tuple[str | None, float, str]]:
        with suppress(Empty):
            while True:
                yield self._updates.get_nowait()


def _start_worker(parent: int, updates: Any) -> None:
    global _updates
    _updates = updates
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent(parent)


def _run(work: Callable, shared: Any, cache: Path, name: str, piece: Any) -> Any:
    reported = -_REPORT_EVERY

    def report(fraction: float, message: str) -> None:
        nonlocal reported
        if monotonic() - reported >= _REPORT_EVERY:
            reported = monotonic()
            _updates.put((name, fraction, message))

    with cache_in(cache):
        return work(shared, piece, Progress(report, lambda curve, value: _updates.put((None, value, curve))))
