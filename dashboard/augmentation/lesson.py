"""Temperature and label mixing, and what a wrong label does with and without a teacher."""

from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from core.augmentation.result import AugmentResult
from core.runs.run import SAMPLE_RUNS, Run
from dashboard.augmentation.image_charts import bars_figure
from dashboard.augmentation.lesson_charts import plane_figure
from dashboard.augmentation.view import mixing_sliders
from dashboard.shared.charts import gallery
from dashboard.shared.widgets.figures import plot, tabs
from dashboard.shared.widgets.runs import result_of

if TYPE_CHECKING:
    from dashboard.augmentation.toy import Toy


def show() -> None:
    tabs("lesson.augmentation", {"Temperature and mixing": _mixing, "What a wrong label does": _wrong_labels})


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
    row = int(examples[left.selectbox("Example", list(examples))])
    with right:
        weight, temperature = mixing_sliders("lesson")
    mixed, given = labels.mixed(row, weight, temperature), labels.given[row]
    name = result.class_names[given]
    left, right = st.columns([1, 3], gap="medium", vertical_alignment="center")
    with left:
        plot(gallery([labels.images[row]], [f"Given: {name}"], columns=1, row_height=220), "labelled")
    with right:
        plot(bars_figure(mixed, result.class_names), "mixed")
    softened = mixed["Teacher"][given]
    st.latex(
        rf"t_\text{{{name}}} = \frac{{{labels.teacher[row, given]:.3f}^{{1/{temperature:g}}}}}"
        rf"{{\sum_k p_k^{{1/{temperature:g}}}}} = {softened:.3f} \qquad \text{{fused}} = (1 - w) \cdot 1 + w\,t"
        rf" = {1 - weight:.2f} + {weight:.2f} \cdot {softened:.3f} = {mixed['Fused'][given]:.3f}"
    )
    st.caption(
        "A given label is all or nothing. A teacher that never saw the image gives probabilities p, which also say "
        "what else it resembles; temperature spreads them out. At a weight under 0.5 the given class stays ahead, even "
        "when it is wrong."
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
    share = left.slider("Wrong labels (%)", min_value=0, max_value=30, value=20, step=5) / 100
    weight = right.slider(
        "Teacher's weight",
        min_value=0.0,
        max_value=1.0,
        value=0.3,
        step=0.1,
        help="Its share of every label in the fixed mix.",
    )
    toy = _toy(share)
    students = {"No teacher": 0.0, "Fixed mix": weight, "Weighed by evidence": None}
    for column, (title, mix) in zip(st.columns(3), students.items(), strict=True):
        predicted, error = _student(share, mix)
        with column:
            st.markdown(f"**{title}: {error:.0%} wrong**")
            plot(plane_figure(AXIS, predicted, toy.points, toy.teaching.given, toy.wrong), title)
    teaching, point = toy.teaching, int(np.abs(toy.teaching.doubt() - 0.8).argmin())
    rate, belief = teaching.noise.rate, teaching.belief(point)
    st.latex(
        r"P(\text{label is right}) = \frac{q\,(1 - r)}{q\,(1 - r) + (1 - q)\,r/2}"
        rf" = \frac{{{belief:.3f} \cdot {1 - rate:.3f}}}{{{belief:.3f} \cdot {1 - rate:.3f} + {1 - belief:.3f} \cdot "
        rf"{rate / 2:.3f}}} = {1 - teaching.doubt()[point]:.3f}"
    )
    st.caption(
        "The true classes are three equal sectors, and large marks are wrong labels. Alone, the student bends its "
        "borders to fit them. The formula is for one doubted point: q is the teachers' belief in its label, and r the "
        "share of wrong labels that they estimate."
    )
