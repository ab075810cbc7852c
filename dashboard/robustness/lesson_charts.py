"""The pictures of the robustness lessons."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from core.base.norms import Norm
from dashboard.robustness.input_charts import ATTACKED, ESTIMATED, PROVED
from dashboard.robustness.lesson_words import answer
from dashboard.robustness.toy import EXTENT, Bracket, Look, Plane, ball_outline
from dashboard.robustness.toy_defence import TEST, Line
from dashboard.robustness.toy_photograph import Attacked
from dashboard.shared.charts import Gallery, chart, gallery
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, faded

_HEIGHT = 380


def _line(points: np.ndarray, name: str, colour: str, dash: str = "solid", **more: object) -> go.Scatter:
    line = {"color": colour, "dash": dash}
    return go.Scatter(x=points[:, 0], y=points[:, 1], mode="lines", name=name, line=line, **more)


def photographs(result: Attacked, levels: int, names: Sequence[str]) -> Gallery:
    original, attacked, noisy = result
    gain = 127 // max(levels, 1)
    change = (128 + gain * (attacked.image.astype(int) - original.image)).astype(np.uint8)
    captions = [
        f"Original\n{answer(original, names)}",
        f"The attack's change\n{gain} times as strong",
        f"Attacked\n{answer(attacked, names)}",
        f"With random noise\n{answer(noisy, names)}",
    ]
    return gallery([original.image, change, attacked.image, noisy.image], captions, 4, 280)


def plane_figure(plane: Plane, point: tuple[float, float], look: Look, norm: Norm, radius: float) -> go.Figure:
    tips = look.points + 0.4 * look.gradients / np.linalg.norm(look.gradients, axis=1).max()
    strokes = np.stack([look.points, tips, np.full_like(tips, np.nan)], 1).reshape(-1, 2)
    traces = [
        _line(ball_outline(point, radius, norm), "Sampled ball", GREY, "dash"),
        _line(strokes, "Gradients", PURPLE),
        _line(
            ball_outline(point, look.estimate.score, norm), "CLEVER", GREEN, fill="toself", fillcolor=faded(GREEN, 0.35)
        ),
        _line(ball_outline(point, look.true_distance, norm), "True distance", RED),
    ]
    return _on_the_plane(plane, point, traces)


def bracket_figure(plane: Plane, point: tuple[float, float], found: Bracket, norm: Norm) -> go.Figure:
    traces = [
        _line(ball_outline(point, found.proof, norm), *PROVED, fill="toself", fillcolor=faded(GREEN, 0.35)),
        _line(ball_outline(point, found.estimate, norm), *ESTIMATED, "dash"),
    ]
    if np.isfinite(found.attack):
        path = _line(np.array([point, found.example]), *ATTACKED)
        traces.append(path.update(mode="lines+markers", marker={"symbol": "x", "size": [0, 11], "opacity": 1}))
    return _on_the_plane(plane, point, traces)


def bracket_bars(found: Bracket) -> go.Figure:
    names, colours = zip(PROVED, ESTIMATED, ("True distance", GREY), ATTACKED, strict=True)
    sizes = [found.proof, found.estimate, found.truth, found.attack if np.isfinite(found.attack) else None]
    bars = go.Bar(x=sizes, y=names, orientation="h", marker_color=colours, texttemplate="%{x:.3~r}", textangle=0)
    return chart([bars], "Size of the change", "", 300, yaxis_autorange="reversed", hovermode=False)


def defence_figure(model: Line, attack: float) -> go.Figure:
    """The test points, each with a stroke to where the attack moves it."""
    moved = model.attacked(TEST, attack)
    strokes = np.stack([TEST.x, moved.x, np.full_like(TEST.x, np.nan)], 1).reshape(-1, 2)
    along = 9 * np.array([-model.weights[1], model.weights[0]]) / np.linalg.norm(model.weights)
    traces = [
        _line(strokes, "", faded(GREY, 0.3), showlegend=False),
        _line(np.array([-along, along]), "Boundary", GREY),
    ]
    for name, symbol, chosen in (("Right", "circle", model.is_right(moved)), ("Wrong", "x", ~model.is_right(moved))):
        marker = {"symbol": symbol, "size": 8, "color": np.where(TEST.y[chosen] > 0, ORANGE, BLUE)}
        points = moved.x[chosen]
        traces.append(go.Scatter(x=points[:, 0], y=points[:, 1], mode="markers", name=name, marker=marker))
    axes = {"xaxis": {"range": [-2.5, 2.5], "zeroline": False}, "yaxis": {"range": [-0.5, 0.5], "zeroline": False}}
    return chart(traces, "First feature", "Second feature", 300, hovermode=False, showlegend=True, **axes)


def _on_the_plane(plane: Plane, point: tuple[float, float], drawn: list[go.Scatter]) -> go.Figure:
    axis = plane.axis.numpy()
    regions = go.Contour(
        x=axis,
        y=axis,
        z=plane.lead.numpy(),
        contours={"start": 0, "end": 0, "size": 1},
        colorscale=[(0, faded(BLUE, 0.18)), (1, faded(ORANGE, 0.18))],
        line={"color": GREY, "width": 2},
        showscale=False,
    )
    colours = {"color": plane.labels.numpy(), "colorscale": [faded(BLUE, 0.55), faded(ORANGE, 0.55)], "size": 5}
    data = go.Scatter(x=plane.points[:, 0].numpy(), y=plane.points[:, 1].numpy(), mode="markers", marker=colours)
    centre = go.Scatter(x=point[:1], y=point[1:], mode="markers", marker={"size": 9, "color": GREEN}, showlegend=False)
    traces = [regions, data.update(showlegend=False), *drawn, centre]
    square = {"range": [-EXTENT, EXTENT], "constrain": "domain", "showgrid": False, "zeroline": False}
    return chart(
        traces,
        "First feature",
        "Second feature",
        _HEIGHT,
        xaxis=square,
        yaxis=square | {"scaleanchor": "x"},
        legend={"entrywidth": 0.5, "entrywidthmode": "fraction"},
        hovermode=False,
    )


def cone_figure(look: Look, radius: float) -> go.Figure:
    target = look.estimate.targets[0]
    ends = np.array([-radius, 0, radius])
    spread = target.lipschitz * np.abs(ends)
    outline = np.column_stack([np.r_[ends, ends[::-1]], target.margin + np.r_[spread, -spread[::-1]]])
    traces = [
        _line(outline, "Cone, within R", GREEN, "dot", fill="toself", fillcolor=faded(GREEN, 0.15)),
        _line(np.column_stack([look.along, look.margins]), "The model's lead", BLUE),
        go.Scatter(
            x=[look.estimate.score, look.true_distance],
            y=[0, 0],
            mode="markers+text",
            text=["CLEVER", "True"],
            textposition=["bottom left", "top center"],
            marker={"size": 11, "color": [GREEN, RED]},
            showlegend=False,
        ),
    ]
    reach = max(float(np.abs(look.margins).max()), 1.0)
    lead = {"range": [-reach, 1.6 * reach], "zerolinecolor": GREY}
    return chart(traces, "Distance towards the nearest boundary", "Lead (logits)", _HEIGHT, yaxis=lead)
