"""The pictures of the robustness lesson."""

import numpy as np
import plotly.graph_objects as go

from core.base.norms import Norm
from dashboard.robustness.toy import EXTENT, Look, Plane, ball_outline
from dashboard.shared.charts import chart
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, faded

_HEIGHT = 400


def _line(points: np.ndarray, name: str, colour: str, dash: str = "solid", **more: object) -> go.Scatter:
    line = {"color": colour, "dash": dash}
    return go.Scatter(x=points[:, 0], y=points[:, 1], mode="lines", name=name, line=line, **more)


def plane_figure(plane: Plane, point: tuple[float, float], look: Look, norm: Norm, radius: float) -> go.Figure:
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
    tips = look.points + 0.4 * look.gradients / np.linalg.norm(look.gradients, axis=1).max()
    strokes = np.stack([look.points, tips, np.full_like(tips, np.nan)], 1).reshape(-1, 2)
    score = look.estimate.score
    traces = [
        regions,
        data.update(showlegend=False),
        _line(ball_outline(point, radius, norm), "Sampled ball", GREY, "dash"),
        _line(strokes, "Gradients", PURPLE),
        _line(ball_outline(point, score, norm), "CLEVER", GREEN, fill="toself", fillcolor=faded(GREEN, 0.35)),
        _line(ball_outline(point, look.true_distance, norm), "True distance", RED),
        go.Scatter(x=point[:1], y=point[1:], mode="markers", marker={"size": 9, "color": GREEN}, showlegend=False),
    ]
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


def cone_figure(look: Look) -> go.Figure:
    target = look.estimate.targets[0]
    ends = np.array([look.along[0], 0, look.along[-1]])
    spread = target.lipschitz * np.abs(ends)
    outline = np.column_stack([np.r_[ends, ends[::-1]], target.margin + np.r_[spread, -spread[::-1]]])
    traces = [
        _line(outline, "Lipschitz cone", GREEN, "dot", fill="toself", fillcolor=faded(GREEN, 0.15)),
        _line(np.column_stack([look.along, look.margins]), "The model's lead g", BLUE),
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
