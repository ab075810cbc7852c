"""A verdict's next step as a button."""

from typing import Any

import streamlit as st

from core.audit.request import AuditRequest
from core.audit.result import NEW_MODEL, Action
from core.checks.request import CheckRequest
from core.data.corrections import INDEX_FILE
from core.models.options import AS_SAVED
from core.ownership.request import SplitRequest
from core.runs.request import Request
from core.runs.run import Run
from dashboard.checks.topic import CHECKS
from dashboard.ownership.topic import OWNERSHIP
from dashboard.shared.widgets.runs import submit

_BESIDE = "Your file is not changed. The new model is audited beside the old, and can be downloaded."
_BUTTONS: dict[Action, tuple[str, str]] = {
    "harden": ("Harden it", f"Train a copy on tampered images. {_BESIDE}"),
    "damage": ("Train it on damage", f"Train a copy on damaged images. {_BESIDE}"),
    "retrain": ("Retrain on corrected labels", f"Train a copy with all the suggestions accepted. {_BESIDE}"),
    "review": ("Review the data", "Accept or reject each suggestion, and get a corrected index of the data."),
    "split": ("Split and seal", "Divide the data at random, with a seal that shows that nobody chose the sides."),
    "more-time": ("Allow more time", "Audit again, with four times the time budget."),
}
_PAGES = {"check": CHECKS.page, "split": OWNERSHIP.page}


def button(action: Action, run: Run) -> None:
    label, hint = _BUTTONS[action]
    if st.button(label, f"audit.next.{action}", hint, icon=":material/arrow_forward:"):
        started = submit(request_for(action, run), run.started_in)
        if page := _PAGES.get(started.command):
            st.switch_page(page, query_params={"run": started.id})
        st.query_params.from_dict({"run": started.id})
        st.rerun()


def request_for(action: Action, run: Run) -> Request:
    """After a fix, the next one starts from the model and the corrections that it made."""
    asked = run.request()
    assert isinstance(asked, AuditRequest)
    if action == "more-time":
        return _with(asked, time_budget=min(4 * asked.config.time_budget, 1e6))
    files = run.folder.absolute() / "files"
    if asked.config.fix:
        data = str(files / INDEX_FILE) if asked.config.fix == "retrain" else asked.data
        asked = asked.model_copy(update={"model": str(files / NEW_MODEL), "model_options": AS_SAVED, "data": data})
    if action == "review":
        return CheckRequest(data=asked.data, data_options=asked.data_options)
    if action == "split":
        return SplitRequest(data=asked.data, data_options=asked.data_options)
    return _with(asked.model_copy(update={"baseline": None}), fix=action)


def _with(request: AuditRequest, **settings: Any) -> AuditRequest:
    return request.model_copy(update={"config": request.config.model_copy(update=settings)})
