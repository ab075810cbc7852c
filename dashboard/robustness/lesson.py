"""From a fooled photograph to CLEVER, proofs, a defence and masked gradients."""

import json
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np
import streamlit as st

from core.base.files import SAMPLES
from core.base.norms import NORM_NAMES, NORMS, Norm
from core.robustness.clever.score import Estimate, estimate
from core.robustness.config import RobustnessConfig
from core.robustness.result import RobustnessResult
from dashboard.robustness import lesson_charts as charts
from dashboard.robustness import lesson_questions as questions
from dashboard.robustness import lesson_words as words
from dashboard.robustness import toy_defence, toy_photograph
from dashboard.robustness.input_charts import maxima_figure, quantile_exhibit
from dashboard.robustness.toy import Plane
from dashboard.shared.glossary import explained
from dashboard.shared.previews import read_photograph
from dashboard.shared.session import outside_the_server
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.lessons import kept, lesson_tabs
from dashboard.shared.widgets.text import finding, plain, showing_errors
from dashboard.shared.widgets.uploads import upload

BATCH_COUNTS = (5, 10, 20, 50, 100, 200, 500)
CONTESTANTS = {"A": "cnn-adversarial", "B": "cnn-masked", "C": "cnn"}
_OWN = "Your own"


def show() -> None:
    lessons = {
        questions.PHOTOGRAPH: _photograph,
        questions.DISTANCE: _distance,
        questions.BRACKET: _bracket,
        questions.DEFENCE: _defence,
        questions.WEIBULL: _weibull,
        questions.FAKER: _faker,
    }
    lesson_tabs("robustness", lessons, questions.QUESTIONS)


def prepare() -> None:
    toy_photograph.examples()
    _plane()


@cache
def _plane() -> Plane:
    return Plane()


@st.fragment
def _photograph() -> None:
    examples, names = toy_photograph.examples(), toy_photograph.model().class_names
    left, right = st.columns(2, gap="medium")
    first = next(iter(examples))
    chosen = left.segmented_control(
        "Photograph", [*examples, _OWN], default=first, required=True, wrap=True, **kept("photograph")
    )
    levels = right.slider("Size of the change, in levels", 0, 16, 2, **kept("levels", "Level", "Adversarial example"))
    image, credit = examples.get(chosen, (None, ""))
    if image is None and (image := _own_photograph()) is None:
        return
    result = _attacked(image, levels)
    finding(words.photograph(result, levels, names))
    plot(charts.photographs(result, levels, names), "photographs")
    accuracy = json.loads((SAMPLES / "flowers-cnn.json").read_bytes())["test_accuracy"]
    source = f"Photograph, cropped: {credit}" if credit else "Whatever a photograph shows, it must name one of them."
    st.caption(
        plain(
            "Under each picture is the model's answer, and how sure it is. This small network knows "
            f"{', '.join(names)}, and is right on {accuracy:.0%} of photographs that it never saw. {source}"
        )
    )


def _own_photograph() -> np.ndarray | None:
    types = ["jpg", "jpeg", "png", "webp", "bmp", "tif", "tiff"]
    if stored := upload("Upload a photograph", "data", "lesson.own", types, "It is kept with your other uploads."):
        st.session_state["lesson.own"] = stored
    with showing_errors():
        if (stored := st.session_state.get("lesson.own")) and stored.exists():
            return _read_photograph(stored)
    return None


@st.cache_data(max_entries=64, show_spinner="Reading the photograph")
def _read_photograph(path: Path) -> np.ndarray:
    return outside_the_server(partial(read_photograph, path, toy_photograph.model().input_shape))


@st.cache_data(max_entries=256, show_spinner=False)
def _attacked(image: np.ndarray, levels: int) -> toy_photograph.Attacked:
    return toy_photograph.attack(image, levels)


def _point_and_norm() -> tuple[tuple[float, float], Norm]:
    """Two lessons share these controls, and so look at the same point."""
    across = st.slider("First feature", -1.8, 1.8, -0.6, 0.05, **kept("across"))
    up = st.slider("Second feature", -1.8, 1.8, 1.0, 0.05, **kept("up"))
    return (across, up), st.radio("Norm", NORMS, 1, NORM_NAMES.__getitem__, horizontal=True, **kept("norm", "Norm"))


def sampling(norm: Norm, radius: float) -> RobustnessConfig:
    return RobustnessConfig(norm=norm, radius=radius, batches=30, batch_size=16)


@st.fragment
def _distance() -> None:
    controls, left, right = st.columns([3, 5, 5], gap="medium")
    with controls:
        point, norm = _point_and_norm()
        radius = st.slider("Radius R", 0.1, 1.5, 0.8, 0.05, **kept("radius", "Radius"))
    look = _plane().look(point, sampling(norm, radius))
    with left:
        plot(charts.plane_figure(_plane(), point, look, norm, radius), "plane")
    with right:
        plot(charts.cone_figure(look, radius), "cone")
    st.latex(words.score_formula(look.estimate, radius), help=explained("CLEVER", "Lead", "Logit", "Gradient"))
    st.caption(words.cone(look, radius))


@st.fragment
def _bracket() -> None:
    sentence = st.container()
    controls, left, right = st.columns([3, 5, 5], gap="medium")
    with controls:
        point, norm = _point_and_norm()
    found = _plane().bracket(point, sampling(norm, 1.5))
    with sentence:
        finding(words.bracket(found))
    with left:
        plot(charts.bracket_figure(_plane(), point, found, norm), "balls")
    with right:
        plot(charts.bracket_bars(found), "bars")
    st.caption(
        "The true distance comes from trying every direction, which is possible only in very few dimensions. For a "
        "real model, the other three are all that anyone has.",
        help=explained("Proof", "CLEVER", "Attack", "Boundary"),
    )


@st.fragment
def _defence() -> None:
    left, right = st.columns(2, gap="medium")
    attack = left.slider("1. Attack: move each feature by", 0.0, 0.5, 0.25, 0.05, **kept("attack", "Attack"))
    defence = right.slider(
        "2. Defend: retrain on points moved by", 0.0, 0.5, 0.25, 0.05, **kept("defence", "Adversarial training")
    )
    scores = toy_defence.scores(attack, defence)
    finding(words.defence(scores))
    models = {"The plain model, attacked": 0.0, "3. Test again: the retrained model, attacked afresh": defence}
    for (title, size), column in zip(models.items(), st.columns(2, gap="medium"), strict=True):
        with column:
            st.markdown(f"**{title}**")
            plot(charts.defence_figure(toy_defence.trained(size), attack), title)
    st.caption(
        "The second feature tells the classes apart without fail, so the plain model leans on it. But they lie so "
        "close in it that a small change swaps them. The first feature is less exact, and much harder to fake."
    )


@st.cache_resource(show_spinner="Sampling gradients")
def fashion(model: str, inputs: int, batches: int, batch_size: int) -> RobustnessResult:
    from core.models.pairing import load_pair
    from core.robustness.api import assess_robustness

    pair = load_pair(f"sample:{model}", "sample:fashion-mnist", part="test", limit=inputs)
    return assess_robustness(
        *pair, RobustnessConfig(target="top2", batches=batches, batch_size=batch_size, proof="never")
    )


def from_batches(count: int) -> tuple[Estimate, float]:
    """CLEVER's estimate for one image from its first so many batches, and the radius."""
    result = fashion("mlp", 1, max(BATCH_COUNTS), 64)
    item = result.inputs[0]
    target, maxima = item.targets[0], item.batch_maxima[:1, :count]
    found = estimate(
        [target.target], [target.margin], maxima, dropped={}, radius=result.radius, seed=0, points=64 * count
    )
    return found, result.radius


@st.fragment
def _weibull() -> None:
    count = st.select_slider("Batches of 64 slopes", BATCH_COUNTS, 20, **kept("batches", "Batch", "Weibull curve"))
    found, radius = from_batches(count)
    maxima, fit = found.batch_maxima[0], found.targets[0].fit
    left, right = st.columns(2, gap="medium")
    with left:
        plot(maxima_figure(maxima, fit), "maxima")
    if fit:
        with right:
            plot(quantile_exhibit(maxima, fit).figure, "quantiles")
    curve = rf"{words.weibull_formula(found)} \qquad " if fit else ""
    st.latex(rf"\small {curve}{words.score_formula(found, radius)}")
    st.caption(words.weibull(found), help=explained("K-S p-value"))


@st.fragment
def _faker() -> None:
    results = {letter: fashion(model, 3, 10, 16) for letter, model in CONTESTANTS.items()}
    st.markdown("Three models classify clothes. One is plain, one is truly defended, and one only hides its gradients.")
    question = "Which is only masking its gradients?"
    guess = st.radio(question, list(results), None, horizontal=True, **kept("faker", "Gradient masking"))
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
