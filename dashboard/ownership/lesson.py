"""Why training points sit further from the boundary, and how an unfair comparison frames an honest model."""

from functools import cache

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from core.ownership.blind_walk import MOST_STEPS
from dashboard.ownership import lesson_questions as questions
from dashboard.ownership import lesson_words as words
from dashboard.ownership import toy
from dashboard.ownership.charts import SIDES, side_histograms
from dashboard.shared.charts import chart
from dashboard.shared.colours import GREY, ORANGE, faded
from dashboard.shared.glossary import explained
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.lessons import kept, lesson_tabs
from dashboard.shared.widgets.text import finding

WIDTHS = (0.03, 0.06, 0.12, 0.25, 0.5)
FLAWS: dict[toy.Flaw, str] = {"labels": "Wrong labels", "noise": "Noisier measurements", "picked": "Picked to be hard"}
_SOURCES = ("Private points", "Other points")


def show() -> None:
    lesson_tabs("ownership", {questions.WALKS: _walks, questions.FRAMING: _framing}, questions.QUESTIONS)


@cache
def walked(stolen: bool, width: float) -> tuple[toy.Vote, list[toy.Points], list[toy.Walks]]:
    """A model, the private and the public points, and their walks."""
    sides = [toy.hardest_first(toy.draw(100, seed)) for seed in (1, 2)]
    model = toy.Vote(sides[0] if stolen else toy.draw(100, 3), width)
    return model, sides, [toy.walk(model, points) for points in sides]


@cache
def framed(flaw: toy.Flaw, share: float) -> tuple[toy.Vote, list[toy.Points], list[toy.Walks]]:
    """As `walked`, for an honest model and a spoilt public set."""
    honest = toy.Vote(toy.draw(100, 3), toy.SMOOTH)
    sides = [toy.draw(200, 4), toy.spoil(toy.draw(200, 5), flaw, share, honest)]
    return honest, sides, [toy.walk(honest, points) for points in sides]


@st.fragment
def _walks() -> None:
    first, second, third = st.columns(3)
    source = first.segmented_control(
        "The model learnt from", _SOURCES, default=_SOURCES[0], required=True, **kept("learnt")
    )
    hint = "Each training point votes for its class over about this distance. Narrow votes remember every point."
    width = second.select_slider("Width of a vote", WIDTHS, 0.06, help=hint, **kept("width"))
    hint = "A private and a public point that are about equally hard. Pair 1 lies deepest among the other class."
    number = third.slider("Walk from pair", 1, 100, 12, help=hint, **kept("pair")) - 1
    model, sides, walks = walked(source == _SOURCES[0], width)
    rays = [
        _rays(points.x[number].numpy(), own.ends[number], own.steps[number], colour)
        for points, own, colour in zip(sides, walks, SIDES.values(), strict=True)
    ]
    ringed = [words.walks_of(side.lower(), own.steps[number]) for side, own in zip(SIDES, walks, strict=True)]
    finding(" ".join([words.verdict(toy.gap(*walks)), *ringed]))
    _compare(_plane(model, sides, rays), walks)
    st.caption(
        f"A walk steps along a random ray until the answer changes, marked ✕, or gives up after {MOST_STEPS} steps and "
        f"counts as {MOST_STEPS + 1}. Training bends the boundary away from each point that the model saw, and narrow "
        "votes bend it most.",
        help=explained("Boundary"),
    )


@st.fragment
def _framing() -> None:
    first, second = st.columns(2)
    flaw = first.segmented_control(
        "What is wrong with the public set",
        list(FLAWS),
        default="labels",
        required=True,
        format_func=FLAWS.__getitem__,
        **kept("flaw"),
    )
    share = second.slider("Share of public points affected (%)", 0, 60, 40, 5, **kept("affected")) / 100
    honest, sides, walks = framed(flaw, share)
    finding(words.framing(toy.gap(*walks), toy.fairness(*sides), share))
    _compare(_plane(honest, sides, []), walks)
    st.caption(
        "The t-test only asks whether private points score higher. It cannot tell a model that remembers them from "
        "a public set that is harder for everybody.",
        help=explained("Seal"),
    )


def _compare(plane: go.Figure, walks: list[toy.Walks]) -> None:
    """Draw the points beside their scores, with the t-test under them."""
    scores = np.concatenate([own.scores for own in walks])
    is_private = np.arange(len(scores)) < len(walks[0].scores)
    left, right = st.columns(2)
    with left:
        plot(plane, alt="The points, and where the model's answer changes")
    with right:
        plot(side_histograms(scores, is_private, "Score: the mean of ln(1 + steps)", 300), alt="The two sets' scores")
    st.latex(words.t_formula(toy.gap(*walks)), help=explained("p-value"))


def _plane(model: toy.Vote, sides: list[toy.Points], rays: list[go.Scatter]) -> go.Figure:
    axis, classes = model.regions()
    shades = [(0, faded(GREY, 0.05)), (1, faded(ORANGE, 0.3))]
    regions = go.Heatmap(
        x=axis, y=axis, z=classes.astype(np.int8), colorscale=shades, showscale=False, zsmooth="best", hoverinfo="skip"
    )
    dots = [
        go.Scatter(
            x=points.x[:, 0].numpy(),
            y=points.x[:, 1].numpy(),
            mode="markers",
            name=side,
            marker={"color": colour, "size": 6, "symbol": np.where(points.y.numpy(), "triangle-up", "circle")},
            hoverinfo="name",
        )
        for points, (side, colour) in zip(sides, SIDES.items(), strict=True)
    ]
    reach = {"range": [-toy.REACH, toy.REACH], "showgrid": False, "zeroline": False}
    axes = {"xaxis": reach, "yaxis": reach | {"range": [-2.2, 2.2]}}
    return chart([regions, *dots, *rays], "Feature 1 (the model says ▲ where shaded)", "Feature 2", height=300, **axes)


def _rays(start: np.ndarray, ends: np.ndarray, steps: np.ndarray, colour: str) -> go.Scatter:
    """One line out to each end and back, with a ring at the start and a cross where a walk left its class."""
    path = np.stack([np.broadcast_to(start, ends.shape), ends], 1).reshape(-1, 2)
    sizes = np.zeros(len(path))
    sizes[0], sizes[1::2] = 16, np.where((steps > 0) & (steps <= MOST_STEPS), 7, 0)
    symbols = ["circle-open"] + ["x-thin"] * (len(path) - 1)
    ring = {"symbol": symbols, "size": sizes, "opacity": 1, "color": colour, "line": {"width": 2, "color": colour}}
    line = {"color": colour, "width": 1.5}
    return go.Scatter(
        x=path[:, 0], y=path[:, 1], mode="lines+markers", line=line, marker=ring, showlegend=False, hoverinfo="skip"
    )
