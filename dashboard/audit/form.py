"""The form for a new audit."""

import streamlit as st

from core.audit.config import AuditConfig
from core.audit.rules import TITLES
from dashboard.shared.names import run_names
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_picker import pick_data
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_picker import pick_model

_FIXES = {
    "": "No, audit it as it is",
    "harden": "Harden it",
    "damage": "Train it on damage",
    "retrain": "Retrain on corrected labels",
}


def show(form: Form) -> None:
    left, right = st.columns(2, gap="medium")
    with right:
        data = pick_data(form, part="test")
    with left:
        pick_model(form, "model", data=data, role="model")
    form.row(
        "time_budget",
        "only",
        "require",
        "baseline",
        only={"titles": TITLES, "placeholder": "all"},
        require={"placeholder": "such as accuracy>=0.9"},
        baseline={"titles": {"": "None", **_earlier_audits(form)}},
    )
    form.row("warn", "fail", "eps", "fix", fix={"titles": _FIXES})
    form.advanced(AuditConfig)
    form.run_button()


def _earlier_audits(form: Form) -> dict[str, str]:
    runs = [run for run in workspace().runs() if run.command == "audit" and run.status().state == "done"]
    opened = form.opened("baseline")
    return ({opened: opened} if opened else {}) | {run.id: name for run, name in run_names(runs).items()}
