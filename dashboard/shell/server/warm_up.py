"""Lessons run the engine inside the server. It is loaded in the background, so that nobody waits for it."""

from functools import cache
from threading import Timer

from dashboard.shell.topics import TOPICS

_AFTER_FIRST_PAGE = 1.5
"""Seconds. The browser needs the processor to draw that page first."""


@cache
def warm_up() -> None:
    timer = Timer(_AFTER_FIRST_PAGE, _load)
    timer.daemon = True
    timer.start()


def _load() -> None:
    import scipy.stats  # noqa: F401
    import torch  # noqa: F401

    for topic in TOPICS:
        topic.load_lesson()
