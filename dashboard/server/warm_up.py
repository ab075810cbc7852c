"""Lessons run the engine inside the server. It is loaded in the background, so that nobody waits for it."""

from functools import cache
from importlib import import_module
from threading import Timer

from dashboard.topics import TOPICS

_AFTER_FIRST_PAGE = 1.5
"""Seconds. The browser needs the processor to draw that page first."""


@cache
def warm_up() -> None:
    timer = Timer(_AFTER_FIRST_PAGE, _load)
    timer.daemon = True
    timer.start()


def _load() -> None:
    for module in ("torch", "scipy.stats"):
        import_module(module)
    for topic in TOPICS:
        getattr(topic.lesson, "prepare", lambda: None)()
