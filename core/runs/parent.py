"""Keeping a helper process from outliving the process that started it."""

import os
from contextlib import suppress
from threading import Thread
from time import sleep

import psutil

_LOOK_EVERY = 0.2
"""Seconds. A round number."""


def end_with_parent(parent: int) -> None:
    """From now on, this process exits when the one with this id ends, even if that one is killed."""
    Thread(target=_watch, args=(parent,), daemon=True).start()


def _watch(parent: int) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            sleep(_LOOK_EVERY)
    os._exit(0)
