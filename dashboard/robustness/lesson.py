"""CLEVER in a plane, the Weibull fit, and a quiz on masked gradients."""

from functools import cache
from statistics import median

import streamlit as st

from core.base.norms import NORM_NAMES, NORMS
from core.robustness.config import RobustnessConfig
from core.robustness.result import RobustnessResult
from dashboard.robustness.input_charts import maxima_figure, quantile_exhibit
from dashboard.robustness.lesson_charts import cone_figure, plane_figure
from dashboard.robustness.toy import Plane
from dashboard.shared.widgets.figures import plot, tabs
from dashboard.shared.widgets.text import finding

_CONTESTANTS = {"A": "cnn-adversarial", "B": "cnn-masked", "C": "cnn"}


def show() -> None:
    parts = {"How far is the boundary?": _distance, "Why a Weibull curve?": _weibull, "Spot the faker": _quiz}
    tabs("lesson.robustness", parts)


def prepare() -> None:
    _plane()


@cache
def _plane() -> Plane:
    return Plane()


@st.fragment
def _distance() -> None:
    controls, left, right = st.columns([2, 5, 5], gap="medium")
    point = (
        controls.slider("First feature", -1.8, 1.8, -0.6, 0.05),
        controls.slider("Second feature", -1.8, 1.8, 1.0, 0.05),
    )
    radius = controls.slider("Radius R", 0.1, 1.5, 0.8, 0.05, help="How far from the point gradients are sampled.")
    hint = RobustnessConfig.model_fields["norm"].description
    norm = controls.radio("Norm", NORMS, 1, NORM_NAMES.__getitem__, help=hint)
    look = _plane().look(point, RobustnessConfig(norm=norm, radius=radius, batches=30, batch_size=16))
    target = look.estimate.targets[0]
    with left:
        plot(plane_figure(_plane(), point, look, norm, radius), "plane")
    with right:
        plot(cone_figure(look), "cone")
    st.latex(
        rf"\text{{CLEVER}} = \min\left(\frac{{\text{{lead}}\ g(x_0)}}{{\text{{steepest slope}}\ L}}, R\right)"
        rf" = \min\left(\frac{{{target.margin:.2f}}}{{{target.lipschitz:.2f}}}, {radius:.2f}\right)"
        rf" = {look.estimate.score:.3f} \qquad \text{{true distance}} = {look.true_distance:.3f}"
    )
    st.caption(
        "The model's lead for its answer can fall no faster than its steepest slope, so it stays inside the cone. "
        "Where the cone reaches zero is the earliest that the answer could flip: that is the score. The true distance "
        "comes from testing 360,000 points, which is possible only in two dimensions."
    )


@st.cache_resource(show_spinner="Sampling gradients")
def _fashion(model: str, inputs: int, batches: int, batch_size: int) -> RobustnessResult:
    from core.models.pairing import load_pair
    from core.robustness.api import assess_robustness

    pair = load_pair(f"sample:{model}", "sample:fashion-mnist", part="test", limit=inputs)
    return assess_robustness(
        *pair, RobustnessConfig(target="top2", batches=batches, batch_size=batch_size, proof="never")
    )


@st.fragment
def _weibull() -> None:
    from core.robustness.clever.score import estimate

    result = _fashion("mlp", 1, 500, 64)
    item = result.inputs[0]
    count = st.select_slider("Batches", (5, 10, 20, 50, 100, 200, 500), 20, help="Each gives one maximum of 64 slopes.")
    maxima = item.batch_maxima[:1, :count]
    found = estimate(
        [item.targets[0].target],
        [item.targets[0].margin],
        maxima,
        dropped={},
        radius=result.radius,
        seed=0,
        points=64 * count,
    )
    target, (low, high) = found.targets[0], found.interval
    left, right = st.columns(2, gap="medium")
    with left:
        plot(maxima_figure(maxima[0], target.fit), "maxima")
    if fit := target.fit:
        with right:
            plot(quantile_exhibit(maxima[0], fit).figure, "quantiles")
        st.latex(
            rf"G(y) = \exp\left(-\left(\frac{{{fit.location:.2f} - y}}{{{fit.scale:.2f}}}\right)^{{{fit.shape:.1f}}}"
            rf"\right) \qquad \text{{score}} = \frac{{{target.margin:.2f}}}{{{fit.location:.2f}}} = {found.score:.3f}"
            rf"\ \ ({low:.3f} \text{{ to }} {high:.3f})"
        )
        st.caption(
            f"These are slopes of the sample MLP around one image. The K-S p-value is {fit.ks_p:.2f}, and the stricter "
            f"bootstrap one {found.bootstrap_p:.2f}. A high value says only that the curve is not contradicted. It "
            "does not say that the endpoint is right, or the model safe: with 5 batches nearly any curve passes, "
            "while the score's interval is wide."
        )


@st.fragment
def _quiz() -> None:
    results = {letter: _fashion(model, 3, 10, 16) for letter, model in _CONTESTANTS.items()}
    st.markdown("Three models classify clothes. One is plain, one is truly defended, and one only hides its gradients.")
    guess = st.radio("Which is only masking its gradients?", list(results), None, horizontal=True)
    for (letter, result), column in zip(results.items(), st.columns(3, border=True), strict=True):
        column.subheader(f"Model {letter}", anchor=False)
        raw_score = median(item.raw_score for item in result.inputs)
        column.metric("CLEVER's own estimate (L2)", f"{raw_score:.2f}", help="The median over three images.")
        if guess:
            distance = median(item.attack_distance for item in result.inputs)
            column.metric("An attack succeeds at", f"{distance:.2f}")
            column.caption(f"This is the sample {result.model}.")
    if guess:
        faker = next(letter for letter, result in results.items() if result.masked)
        finding(
            f"{'Right' if guess == faker else 'No'}: it is model {faker}. It rounds its input, so its gradients are "
            "zero and CLEVER gives it the highest score there is. An attack that sees through the rounding fools it "
            "about as easily as the plain model. That is why every score here comes with an attack."
        )
