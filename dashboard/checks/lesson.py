"""A lesson on finding wrong labels: plant some, and see what the check makes of them."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from core.checks.api import check_data
from core.checks.result import LISTED_FROM
from core.data.load import load_data
from dashboard.checks import lesson_questions as questions
from dashboard.shared.charts import Exhibit, chart
from dashboard.shared.colours import BLUE, RED
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.lessons import kept, lesson_tabs
from dashboard.shared.widgets.text import finding

_IMAGES = 500


@st.cache_data(show_spinner=False)
def chances(planted: int) -> tuple[np.ndarray, np.ndarray]:
    """Each label's chance of being wrong, and whether it is."""
    clothes = load_data("sample:fashion-mnist", limit=_IMAGES)
    assert clothes.y is not None
    classes, is_wrong = len(clothes.class_names), np.arange(_IMAGES) < planted
    others = (clothes.y + np.random.default_rng(0).integers(1, classes, _IMAGES)) % classes
    return check_data((clothes.x, np.where(is_wrong, others, clothes.y))).chance_wrong, is_wrong


def outcome(chance: np.ndarray, is_wrong: np.ndarray) -> str:
    listed = chance >= LISTED_FROM
    return (
        f"Labels listed: {listed.sum()}. Of those, the check expects {chance[listed].sum():.0f} to be wrong. "
        f"Made wrong on purpose: {is_wrong[listed].sum()}."
    )


def show() -> None:
    lesson_tabs("checks", {questions.FINDING: _finding}, questions.QUESTIONS)


@st.fragment
def _finding() -> None:
    st.markdown(
        "Each image's class is predicted from the other images alone. Such predictions err too, but only where they "
        "are unsure. A label that differs from a **sure** prediction has slipped. Counting those shows how often "
        "labels slip, and between which classes, and that gives every label its chance of being wrong."
    )
    planted = st.slider(f"Labels made wrong on purpose, of {_IMAGES}", 0, 150, 50, 10, **kept("planted", "Out of fold"))
    chance, is_wrong = chances(planted)
    finding(outcome(chance, is_wrong))
    bins = {"start": 0, "end": 100.01, "size": 10.001}
    traces = [
        go.Histogram(x=100 * chance[members], name=name, marker_color=colour, xbins=bins)
        for members, name, colour in ((~is_wrong, "Right labels", BLUE), (is_wrong, "Wrong labels", RED))
    ]
    figure = chart(traces, "Chance of being wrong (%)", "Labels", yaxis_type="log", yaxis_dtick=1, showlegend=True)
    figure.add_vline(100 * LISTED_FROM, line_dash="dash")
    caption = "Labels to the right of the line are listed. An image that is only hard seldom gets there."
    exhibit(Exhibit("The chance that each label is given", caption, figure))
