"""Why a plain autoencoder rebuilds anomalies too well, and what a memory does about it."""

import streamlit as st

from dashboard.anomaly import lesson_questions as questions
from dashboard.anomaly import lesson_words as words
from dashboard.anomaly.lesson_charts import plane_figure
from dashboard.anomaly.toy import Toy
from dashboard.shared.glossary import explained
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.lessons import kept, lesson_tabs

SLOTS = (1, 2, 6, 12, 24, 48)


def show() -> None:
    lesson_tabs("anomaly", {questions.MEMORY: _memory}, questions.QUESTIONS)


@st.cache_resource(show_spinner=False)
def trained(slots: int) -> Toy:
    return Toy(slots)


@st.fragment
def _memory() -> None:
    st.markdown("Each network learnt the blue points and flags what it cannot rebuild. It rebuilds ✕ as ○.")
    columns = st.columns(3, gap="medium")
    point = (
        columns[0].slider("First feature", -1.9, 1.9, 0.65, 0.05, **kept("odd.across")),
        columns[1].slider("Second feature", -1.2, 1.2, 0.35, 0.05, **kept("odd.up")),
    )
    slots = columns[2].select_slider("Memory slots", SLOTS, 24, **kept("slots", "Memory slot"))
    for column, name, count in zip(
        st.columns(2, gap="medium"), ("Plain autoencoder", "With a memory"), (0, slots), strict=True
    ):
        toy = trained(count)
        result = toy.reconstruct(point)
        flagged = result.error > toy.threshold
        with column:
            st.subheader(f"{name}: {'flagged' if flagged else 'passes as normal'}", anchor=False)
            plot(plane_figure(toy, point, result), name)
            st.latex(words.error_formula(result.error, toy.threshold))
            st.latex(words.rebuilding_formula(result.weights))
    st.caption(
        "The plain autoencoder learns one smooth curve through the data, so it also rebuilds points in the gaps, where "
        "nothing normal ever was. With a memory, the decoder is given only a blend of remembered patterns. With enough "
        "slots, that pulls an odd point back towards normal ones. With one or two, the green area swells.",
        help=explained("Autoencoder", "Threshold"),
    )
