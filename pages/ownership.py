"""Was that model built from my data?"""

import streamlit as st

from dashboard.topics import OWNERSHIP
from dashboard.views import ownership_forms as forms
from dashboard.widgets.page import analysis_page

TASKS = {
    "Test suspects": forms.suspects_form,
    "Make a sealed split": forms.split_form,
    "Export queries": forms.queries_form,
    "Theft lab": forms.lab_form,
}


def form() -> None:
    task = st.segmented_control(
        "Task", list(TASKS), default="Test suspects", required=True, key="ownership.task", label_visibility="collapsed"
    )
    TASKS[task]()


analysis_page(OWNERSHIP, form)
