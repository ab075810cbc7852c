"""The plane of the augmentation lesson."""

import numpy as np
import plotly.graph_objects as go

from dashboard.shared.charts import chart
from dashboard.shared.colours import BLUE, GREEN, ORANGE, faded

_COLOURS = (BLUE, ORANGE, GREEN)
_SHAPES = ("circle", "square", "triangle-up")


def plane_figure(
    axis: np.ndarray, predicted: np.ndarray, points: np.ndarray, given: np.ndarray, wrong: np.ndarray
) -> go.Figure:
    """A student's answer at each place, under the points with their given labels. Wrong labels are drawn large."""
    shades = [faded(colour, 0.3) for colour in _COLOURS]
    areas = go.Heatmap(x=axis, y=axis, z=predicted, zmin=0, zmax=2, colorscale=shades, showscale=False)
    marker = {
        "color": [_COLOURS[k] for k in given],
        "symbol": [_SHAPES[k] for k in given],
        "size": np.where(wrong, 11, 5),
        "opacity": 1,
        "line": {"width": np.where(wrong, 1, 0), "color": "black"},
    }
    dots = go.Scatter(x=points[:, 0], y=points[:, 1], mode="markers", marker=marker)
    figure = chart([areas, dots], "First feature", "Second feature", height=290, showlegend=False, hovermode=False)
    plain = {"range": [-1, 1], "showgrid": False, "zeroline": False, "dtick": 1}
    return figure.update_xaxes(plain).update_yaxes(plain)
