"""How the detector trained: its losses, its codes, and the effect of the memory's size."""

import numpy as np
import plotly.graph_objects as go

from core.anomaly.result import AnomalyResult
from dashboard.shared.charts import Exhibit, chart
from dashboard.shared.colours import BLUE, GREY


def losses_exhibit(result: AnomalyResult) -> Exhibit:
    lines = [
        go.Scatter(x=np.linspace(0, 1, len(values)), y=values, name=name, mode="lines")
        for name, values in result.curves.items()
    ]
    axes = {"xaxis": {"tickformat": ".0%"}, "yaxis": {"type": "log", "minorloglabels": "complete", "dtick": "D2"}}
    caption = (
        "Reconstruction is the error on training data. The discriminator tries to tell the model's codes from random "
        "ones, and the generator to fool it; both are 0.69 when it can only guess. "
        "For tables and photographs, the memory starts from the data, so its error is low from the start."
    )
    return Exhibit(
        "Losses", caption, chart(lines, "Training done", "Loss (log scale)", height=300, showlegend=True, **axes)
    )


def codes_exhibit(result: AnomalyResult) -> Exhibit:
    turn = np.linspace(0, 2 * np.pi, 61)
    rings = [
        go.Scatter(
            x=(radius := np.sqrt(-2 * np.log(1 - share))) * np.cos(turn),
            y=radius * np.sin(turn),
            name=f"{share:.0%} of the prior",
            mode="lines",
            line={"color": GREY, "dash": dash},
            hoverinfo="name",
        )
        for share, dash in ((0.5, "solid"), (0.95, "dash"))
    ]
    # A table of one column has codes of one number.
    codes = np.pad(result.codes, ((0, 0), (0, 2 - result.codes.shape[1])))
    marker = {"color": BLUE, "size": 5, "opacity": 0.6}
    points = go.Scatter(x=codes[:, 0], y=codes[:, 1], name=f"Unflagged {result.unit}s", mode="markers", marker=marker)
    figure = chart(
        [points, *rings], "First number of the code", "Second number", height=300, yaxis={"scaleanchor": "x"}
    )
    caption = (
        "A code is the model's short description of an item. The adversarial stage pulls codes towards the prior, a "
        "standard normal distribution. The default pulls gently, so real groups in the data stay apart."
    )
    return Exhibit("Codes against the prior", caption, figure)


def sweep_exhibit(result: AnomalyResult) -> Exhibit:
    sizes, aucs = list(result.sweep), list(result.sweep.values())
    line = go.Scatter(
        x=sizes,
        y=aucs,
        mode="lines+markers+text",
        text=[f"{auc:.3f}" for auc in aucs],
        textposition="top center",
        line_color=BLUE,
        cliponaxis=False,
    )
    figure = chart(
        [line], "Memory slots", "AUC", height=260, xaxis={"type": "log", "tickvals": sizes}, margin={"t": 24}
    )
    caption = "A new detector for each size. Too few slots cannot rebuild normal data; too many can rebuild anomalies."
    return Exhibit("Memory size", caption, figure)
