"""A lesson on the gate: when is a new model worse, and when was it only unlucky?"""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from core.audit.scorecard import Scorecard, Tally, compare
from dashboard.audit import lesson_questions as questions
from dashboard.shared.charts import Exhibit, chart
from dashboard.shared.colours import GREY, RED
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.lessons import kept, lesson_tabs
from dashboard.shared.widgets.text import finding

_TRIALS, _ACCURACY, _DISAGREEMENT = 100, 0.9, 0.06


def _scorecard(right: np.ndarray) -> Scorecard:
    tally = Tally.of({str(place): float(value) for place, value in enumerate(right)})
    return Scorecard(eps=1, statuses={}, figures={}, tallies={"accuracy": tally})


@st.cache_data(show_spinner=False)
def trials(examples: int, loss: float) -> tuple[np.ndarray, np.ndarray]:
    """For each of many test sets, the change that it shows, and whether the gate closes."""
    mended, spoilt = (_DISAGREEMENT - loss) / 2, (_DISAGREEMENT + loss) / 2
    changes = []
    for draw in np.random.default_rng(0).random((_TRIALS, examples)):
        old, new = draw < _ACCURACY, (draw > spoilt) & (draw < _ACCURACY + mended)
        changes += compare(_scorecard(old), _scorecard(new))
    return np.array([one.after - one.before for one in changes]), np.array([one.verdict == "worse" for one in changes])


def show() -> None:
    lesson_tabs("audit", {questions.NOISE: _noise}, questions.QUESTIONS)


@st.fragment
def _noise() -> None:
    st.markdown(
        "Two equally good models seldom get the same score, because each is lucky on other examples. So an audit "
        "looks at the examples on which a new model and its baseline **differ**. If the two are equally good, each "
        "should win about half of those."
    )
    left, right = st.columns(2)
    examples = left.select_slider("Test examples", (50, 100, 200, 500, 1000, 2000), 200, **kept("examples"))
    loss = right.slider("Points of accuracy that the new model has really lost", 0, 6, 2, **kept("lost"))
    changes, closed = trials(examples, loss / 100)
    finding(
        f"On {_TRIALS} simulated test sets, the new model scores lower on {(changes < 0).sum()}. "
        f"The audit calls it worse on {closed.sum()}."
    )
    traces = [
        go.Histogram(x=100 * changes[members], name=name, marker_color=colour, bingroup="change")
        for members, name, colour in ((~closed, "Within noise", GREY), (closed, "Worse", RED))
    ]
    figure = chart(traces, "Change in accuracy (points)", "Test sets", barmode="stack", showlegend=True)
    caption = f"The two models differ on {_DISAGREEMENT:.0%} of all examples. A small loss takes many of them to show."
    exhibit(Exhibit("What each test set shows", caption, figure))
