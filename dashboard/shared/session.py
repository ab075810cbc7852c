"""What belongs to the visitor whose page is being drawn, and what all visitors share."""

from functools import cache

import streamlit as st

from core.base.files import home
from core.runs.queue import JobQueue
from core.runs.workspace import Workspace
from dashboard.shared.visitors import password, visitor

PRELOAD = (
    "core.robustness.api",
    "scipy.stats",
    "pandas",
    "core.anomaly.api",
    "core.ownership.api",
    "core.augmentation.api",
)


def workspace() -> Workspace:
    if not password():
        return Workspace(home())
    name = visitor(st.context.cookies)
    if name is None:
        st.stop()
    return Workspace(home() / "visitors" / name)


def may_trust() -> bool:
    """Only the machine's owner may run a file's code. A server that others can reach always has a password."""
    return not password()


@cache
def job_queue() -> JobQueue:
    return JobQueue(PRELOAD)
