"""Temperature and label mixing, and what a wrong label does with and without a teacher."""

from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from core.augmentation.result import AugmentResult
from core.runs.run import SAMPLE_RUNS, Run
from dashboard.augmentation import lesson_questions as questions
from dashboard.augmentation import lesson_words as words
from dashboard.augmentation.image_charts import bars_figure
from dashboard.augmentation.lesson_charts import plane_figure
from dashboard.augmentation.view import mixing_sliders
from dashboard.shared.charts import gallery
from dashboard.shared.glossary import explained
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.lessons import kept, lesson_tabs
from dashboard.shared.widgets.runs import result_of
from dashboard.shared.widgets.text import plain

if TYPE_CHECKING:
    from dashboard.augmentation.toy import Toy


def show() -> None:
    lesson_tabs("augmentation", {questions.MIXING: _mixing, questions.WRONG_LABELS: _wrong_labels}, questions.QUESTIONS)


@st.fragment
def _mixing() -> None:
    result = result_of(Run(SAMPLE_RUNS / "augment"))
    assert isinstance(result, AugmentResult) and result.labels
    labels = result.labels
    agrees = (labels.teacher.argmax(1) == labels.given) & ~labels.planted
    examples = {
        "An ambiguous image": np.flatnonzero(agrees)[np.sort(labels.teacher[agrees])[:, -2].argmax()],
        "A clear image": np.flatnonzero(agrees)[-1],
        "A wrong label": labels.planted.argmax(),
    }
    left, right = st.columns([1, 3], gap="medium")
    row = int(examples[left.selectbox("Example", list(examples), **kept("example"))])
    with right:
        weight, temperature = mixing_sliders("lesson")
    mixed, given = labels.mixed(row, weight, temperature), labels.given[row]
    name = result.class_names[given]
    left, right = st.columns([1, 3], gap="medium", vertical_alignment="center")
    with left:
        plot(gallery([labels.images[row]], [f"Given: {name}"], columns=1, row_height=220), "labelled")
    with right:
        plot(bars_figure(mixed, result.class_names), "mixed")
    left, right = st.columns(2, gap="medium")
    left.latex(words.softening_formula(labels.teacher[row], given, temperature))
    right.latex(words.fusing_formula(float(mixed["Teacher"][given]), weight))
    st.caption(
        plain(f"The formulas are for the given class, {name}. ")
        + " A given label is all or nothing. A teacher that never saw the image gives probabilities p, which also say "
        "what else it resembles. At a weight under 0.5 the given class stays ahead, even when it is wrong.",
        help=explained("Soft label", "Teacher"),
    )


@st.cache_resource(show_spinner="Training five teachers")
def _toy(share: float) -> "Toy":
    from dashboard.augmentation.toy import Toy

    return Toy.with_wrong_labels(share)


@st.cache_data(show_spinner=False, max_entries=256)
def _student(share: float, weight: float | None) -> tuple[np.ndarray, float]:
    """Without a weight, each label is weighed by its evidence."""
    teaching = _toy(share).teaching
    return _toy(share).train_student(teaching.improved(1.0) if weight is None else teaching.fused(weight, 1.0))


@st.fragment
def _wrong_labels() -> None:
    from dashboard.augmentation.toy import AXIS

    left, right = st.columns(2, gap="medium")
    share = left.slider("Wrong labels (%)", 0, 30, 20, 5, **kept("wrong")) / 100
    weight = right.slider("Teacher's weight", 0.0, 1.0, 0.3, 0.1, **kept("mix", "Teacher's weight"))
    toy = _toy(share)
    students = {"No teacher": 0.0, "Fixed mix": weight, "Weighed by evidence": None}
    for column, (title, mix) in zip(st.columns(3), students.items(), strict=True):
        predicted, error = _student(share, mix)
        with column:
            st.markdown(f"**{title}: {error:.0%} wrong**")
            plot(plane_figure(AXIS, predicted, toy.points, toy.teaching.given, toy.wrong), title)
    teaching, point = toy.teaching, int(np.abs(toy.teaching.doubt() - 0.8).argmin())
    st.latex(words.evidence_formula(teaching.belief(point), teaching.noise.rate))
    wrong = "Large marks are wrong labels, which a student can learn by heart." if share else "No label is wrong."
    st.caption(
        f"The true classes are three equal sectors. {wrong} The formula weighs one point's label, if all slips are "
        "equally likely: q is the teachers' belief in it, and r the share of wrong labels that they estimate.",
        help=explained("Teacher", "Student"),
    )
