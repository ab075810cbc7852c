"""Why training points sit further from the boundary, and how an unfair comparison frames an honest model."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from core.ownership.statistics import welch_test
from dashboard.ownership import toy
from dashboard.ownership.charts import SIDES, side_histograms
from dashboard.shared.charts import chart
from dashboard.shared.colours import GREY, ORANGE, faded
from dashboard.shared.widgets.figures import plot, tabs
from dashboard.shared.widgets.text import finding

ALPHA = 0.01
_FLAWS: dict[toy.Flaw, str] = {"labels": "Wrong labels", "noise": "Noisier measurements", "picked": "Picked to be hard"}


def show() -> None:
    tabs("lesson.ownership", {"Walks to the boundary": _walks, "Framing an honest model": _framing})


@st.fragment
def _walks() -> None:
    private, public = (toy.hardest_first(toy.draw(100, seed)) for seed in (1, 2))
    first, second, third = st.columns(3)
    source = first.segmented_control(
        "The model learnt from", ["Private points", "Other points"], default="Private points", required=True
    )
    hint = "Each training point votes for its class over about this distance. Narrow votes remember every point."
    width = second.select_slider("Width of a vote", [0.03, 0.06, 0.12, 0.25, 0.5], 0.06, help=hint)
    hint = "A private and a public point that are about equally hard. Pair 1 lies deepest among the other class."
    number = third.slider("Walk from pair", min_value=1, max_value=len(private.x), value=12, help=hint) - 1
    sentence = st.container()
    model = toy.Vote(private if source == "Private points" else toy.draw(100, 3), width)
    walks = [toy.walk(model, points) for points in (private, public)]
    rays = [
        _rays(points.x[number].numpy(), walked.ends[number], colour)
        for points, walked, colour in zip((private, public), walks, SIDES.values(), strict=True)
    ]
    p_value = _compare(_plane(model, private, public, rays), walks)
    steps = [walked.steps[number].mean() for walked in walks]
    verdict = (
        "Private points lie further from the boundary than luck explains: used."
        if p_value < ALPHA
        else "The two sets lie about equally far from the boundary: inconclusive."
    )
    with sentence:
        finding(f"{verdict} The ringed private point walks {steps[0]:.0f} steps, the public one {steps[1]:.0f}.")
    st.caption(
        "Training bends the boundary away from each point that the model saw. A walk steps along a random ray until "
        "the answer changes, and a point that the model gets wrong scores zero. Widen the votes and the model forgets."
    )


@st.fragment
def _framing() -> None:
    first, second = st.columns(2)
    flaw = first.segmented_control(
        "What is wrong with the public set",
        list(_FLAWS),
        default="labels",
        required=True,
        format_func=_FLAWS.__getitem__,
    )
    share = second.slider("Share of public points affected (%)", min_value=0, max_value=60, value=40, step=5) / 100
    sentence = st.container()
    honest, private = toy.Vote(toy.draw(100, 3), toy.SMOOTH), toy.draw(200, 4)
    public = toy.spoil(toy.draw(200, 5), flaw, share, honest)
    p_value = _compare(_plane(honest, private, public, []), [toy.walk(honest, points) for points in (private, public)])
    failed = [check for check in toy.fairness(private, public) if not check.passed]
    naive = "accuses it" if p_value < ALPHA else "does not accuse it"
    if failed:
        outcome = f"netassay withholds its verdict. {min(failed, key=lambda check: check.p_value or 0).reason}"
    elif p_value < ALPHA:
        outcome = "The checks miss this flaw, which is why only a sealed random split is proof."
    else:
        outcome = "The checks find no difference between the sets."
    with sentence:
        finding(f"This model saw neither set, and the t-test alone {naive}. {outcome}")
    st.caption(
        "The t-test only asks whether private points score higher. It cannot tell a model that remembers them from "
        "a public set that is harder for everybody."
    )


def _compare(plane: go.Figure, walks: list[toy.Walks]) -> float:
    """Draw the points beside their scores, with the t-test under them, and return its p-value."""
    private, public = (walked.scores for walked in walks)
    scores = np.concatenate([private, public])
    is_private = np.arange(len(scores)) < len(private)
    test = welch_test(scores, is_private, ALPHA)
    error = np.sqrt((private.var(ddof=1) + public.var(ddof=1)) / len(private))
    left, right = st.columns(2)
    with left:
        plot(plane, alt="The points, and where the model's answer changes")
    with right:
        plot(side_histograms(scores, is_private, "Score: the mean of ln(1 + steps)", 215), alt="The two sets' scores")
        mantissa, exponent = f"{test.p_value:.1e}".split("e")
        p_value = f"{test.p_value:.3f}" if test.p_value >= 0.001 else rf"{mantissa} \times 10^{{{int(exponent)}}}"
        st.latex(
            r"\small t = \frac{\bar s_\text{private} - \bar s_\text{public}}{\text{standard error}}"
            rf" = \frac{{{private.mean():.2f} - {public.mean():.2f}}}{{{error:.3f}}} = {test.effect / error:.1f},"
            rf"\; p = {p_value}"
        )
    return test.p_value


def _plane(model: toy.Vote, private: toy.Points, public: toy.Points, rays: list[go.Scatter]) -> go.Figure:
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
        for points, (side, colour) in zip((private, public), SIDES.items(), strict=True)
    ]
    reach = {"range": [-toy.REACH, toy.REACH], "showgrid": False, "zeroline": False}
    axes = {"xaxis": reach, "yaxis": reach | {"range": [-2.2, 2.2]}}
    return chart([regions, *dots, *rays], "Feature 1 (the model says ▲ where shaded)", "Feature 2", height=320, **axes)


def _rays(start: np.ndarray, ends: np.ndarray, colour: str) -> go.Scatter:
    """One line out to each end and back, with a ring at the start."""
    path = np.stack([np.broadcast_to(start, ends.shape), ends], 1).reshape(-1, 2)
    ring = {"symbol": "circle-open", "size": [16] + [0] * (len(path) - 1), "line": {"width": 3}}
    line = {"color": colour, "width": 1.5}
    return go.Scatter(
        x=path[:, 0], y=path[:, 1], mode="lines+markers", line=line, marker=ring, showlegend=False, hoverinfo="skip"
    )
