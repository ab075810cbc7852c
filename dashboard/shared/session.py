"""What belongs to the visitor whose page is being drawn, and what all visitors share."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

import streamlit as st

from core.runs.limits import VisitorLimits
from core.runs.queue import JobQueue
from core.runs.workspace import Workspace
from dashboard.shared.visitors import OWNER, Visitor, keep_signed_in, password, signed_in

if TYPE_CHECKING:
    from core.runs.helpers import HelperPool

T = TypeVar("T")

PRELOAD = (
    "core.robustness.api",
    "core.audit.api",
    "scipy.stats",
    "pandas",
    "core.anomaly.api",
    "core.ownership.api",
    "core.augmentation.api",
    "core.checks.api",
)
_HELPER_PRELOAD = ("dashboard.shared.previews", "core.models.card", "core.models.pairing")
_HELPER_SECONDS = 120
_HELPER_BYTES = 4e9
"""What a visitor's preview may take. Round numbers: room for PyTorch, a large model and a large table."""

_limits = VisitorLimits()


def limit_visitors(limits: VisitorLimits) -> None:
    """Call it before the first page is drawn."""
    global _limits
    _limits = limits


def visitor_limits() -> VisitorLimits:
    return _limits


def visitor() -> Visitor:
    """Whose page this is. A tab that is still open after a sign-out gets no further."""
    if not password():
        return OWNER
    found = signed_in(st.context.cookies)
    if found is None:
        again = '<a href="" style="color: inherit">Sign in again</a>'
        st.html(f'<p class="problem" role="alert">You are signed out. {again}</p>')
        st.stop()
    keep_signed_in(st.context.cookies)
    # A tab that reconnects keeps its session, and somebody else may have signed in meanwhile.
    if st.session_state.setdefault("visitor", found.id) != found.id:
        st.session_state.clear()
        st.rerun()
    return found


def workspace() -> Workspace:
    who = visitor()
    return Workspace(who.folder, None if who.is_owner else _limits.disk_bytes)


def may_trust() -> bool:
    """Only the machine's owner may run a file's code. A server that others can reach always has a password."""
    return not password()


def outside_the_server(work: Callable[[], T]) -> T:
    """`work()` in a helper process: for whatever reads a user's file. It and its answer must pickle."""
    return later_outside_the_server(work)()


def later_outside_the_server(work: Callable[[], T]) -> Callable[[], T]:
    """The same for a download button, which makes its file after the page is drawn, with no visitor at hand."""
    seconds, size = (math.inf, math.inf) if visitor().is_owner else (_HELPER_SECONDS, _HELPER_BYTES)
    return partial(helper_pool().call, work, workspace(), most_seconds=seconds, most_bytes=size)


@cache
def job_queue() -> JobQueue:
    return JobQueue(PRELOAD, _limits)


@cache
def helper_pool() -> "HelperPool":
    from core.runs.helpers import HelperPool

    return HelperPool(_HELPER_PRELOAD)
