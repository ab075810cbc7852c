"""A detector in a plane."""

import numpy as np
import plotly.graph_objects as go

from dashboard.anomaly.toy import AXIS, EDGE, Reconstruction, Toy
from dashboard.shared.charts import chart
from dashboard.shared.colours import BLUE, GREEN, ORANGE, RED, faded


def plane_figure(toy: Toy, point: tuple[float, float], result: Reconstruction) -> go.Figure:
    accepted = go.Contour(
        x=AXIS,
        y=AXIS,
        z=np.sqrt(toy.errors / toy.threshold).round(2),
        contours={"type": "constraint", "operation": ">", "value": 1},
        fillcolor=faded(GREEN),
        line={"color": GREEN, "width": 1},
        name="Passes as normal",
        hoverinfo="skip",
    )
    dots = {"color": BLUE, "size": 4, "opacity": 0.6}
    data = go.Scatter(x=toy.points[:, 0], y=toy.points[:, 1], mode="markers", marker=dots, name="Normal data")
    diamonds = {"color": ORANGE, "symbol": "diamond", "size": 8 + 12 * result.weights, "opacity": 1}
    slots = go.Scatter(x=toy.slots[:, 0], y=toy.slots[:, 1], mode="markers", marker=diamonds, name="Memory slots")
    move = go.Scatter(
        x=[point[0], result.rebuilt[0]],
        y=[point[1], result.rebuilt[1]],
        mode="lines+markers",
        marker={"color": RED, "symbol": ["x", "circle-open"], "size": 14},
        line={"color": RED, "width": 2},
        name="Rebuilt at ○",
        showlegend=False,
    )
    xaxis = {"range": [-EDGE, EDGE], "zeroline": False}
    yaxis = {"range": [-1.3, 1.3], "zeroline": False}
    return chart([accepted, data, slots, move], "First feature", "Second feature", height=280, xaxis=xaxis, yaxis=yaxis)
