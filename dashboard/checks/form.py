"""The form for a new check."""

import streamlit as st

from core.checks.config import CheckConfig
from core.checks.needs import TO_CHECK
from dashboard.shared.remedies import READING_FOLD
from dashboard.shared.widgets.data_picker import choose_data, read_chosen
from dashboard.shared.widgets.form import Form

SAMPLES = ["sample:checks/untidy-fashion", "sample:flowers", "sample:fashion-mnist"]


def show(form: Form) -> None:
    data = choose_data(form, "data", default=SAMPLES[0], samples=SAMPLES, role="data")
    # An encoder may be a folder on the server, which is not for a visitor to name.
    form.advanced(CheckConfig, omit=["encoder"])
    summaries = read_chosen(form, [data], TO_CHECK)
    if any(one.images is None and all(row["kind"] != "label" for row in one.rows) for one in summaries.values()):
        st.caption(f"To have labels checked, name their column under “{READING_FOLD}”.")
    form.run_button()
