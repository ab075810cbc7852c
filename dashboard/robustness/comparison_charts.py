"""Charts that hold several models."""

import math
from collections.abc import Sequence
from itertools import cycle
from statistics import median

import numpy as np
import plotly.graph_objects as go

from core.robustness.result import RobustnessResult
from core.robustness.wording.units import DistanceUnit
from dashboard.robustness.accuracy_charts import attacked_line, by_kind
from dashboard.robustness.distance_charts import accuracy_figure, still_right, three_series
from dashboard.robustness.input_charts import ATTACKED, ESTIMATED, PROVED, distance_axis
from dashboard.shared.charts import Exhibit, chart, wrapped_label
from dashboard.shared.colours import PALETTE
from dashboard.shared.wording import abridged

_LINE = 18
"""Pixels."""


def models_exhibits(results: Sequence[RobustnessResult], names: Sequence[str]) -> list[Exhibit]:
    """For results that are `comparable`."""
    first = results[0]
    names = [
        wrapped_label(f"{name} (masks gradients)" if each.masked else name)
        for name, each in zip(abridged(names), results, strict=True)
    ]
    models = list(zip(results, names, cycle(PALETTE), strict=False))
    if first.inputs:
        return [_medians(results, names), _curves(models)]
    shown = []
    if first.budgets:
        figure = accuracy_figure(first, [_dotted_if_masked(*model) for model in models])
        caption = "Higher is better. Whiskers are 95% intervals."
        shown.append(Exhibit("Accuracy at each budget", caption, _with_room(figure)))
    if first.damage:
        shown.append(_damage(models))
    return shown


def _dotted_if_masked(result: RobustnessResult, name: str, colour: str) -> go.Scatter:
    """A masked model's line often lies on its plain twin's."""
    return attacked_line(result, name, colour).update(line_dash="dot" if result.masked else "solid")


def _medians(results: Sequence[RobustnessResult], names: list[str]) -> Exhibit:
    medians = [
        {name: median(value for value in values if value is not None) for name, _, values in series}
        for series in (three_series(result, result.counted) for result in results)
    ]
    traces = []
    for name, colour in (PROVED, ESTIMATED, ATTACKED):
        values = [each[name] if math.isfinite(each.get(name, math.inf)) else None for each in medians]
        if any(values):
            style = {"orientation": "h", "marker_color": colour, "texttemplate": "%{x:.2~r}", "textangle": 0}
            traces.append(go.Bar(y=names, x=values, name=name, **style))
    axis = {"autorange": "reversed", "type": "category"}
    height = max(340, 120 + len(names) * (32 + _LINE * max(map(_lines, names))))
    figure = chart(traces, distance_axis(results[0]), "Model", height, yaxis=axis, showlegend=True)
    caption = "Medians; longer is more robust. Go by the attack. A model that masks its gradients gets no estimate."
    return Exhibit("How large a change it takes", caption, figure)


def _curves(models: list[tuple[RobustnessResult, str, str]]) -> Exhibit:
    traces = []
    for result, name, colour in models:
        factor = DistanceUnit(result).factor
        steps = still_right(result, [factor * item.attack_distance for item in result.counted])
        line = {"color": colour, "shape": "hv", "width": 3, "dash": "dot" if result.masked else "solid"}
        traces.append(go.Scatter(**steps, mode="lines", name=name, line=line))
    caption = "What the attack leaves of each model's accuracy. Higher is better."
    return Exhibit("Accuracy as the change grows", caption, _with_room(accuracy_figure(models[0][0], traces)))


def _damage(models: list[tuple[RobustnessResult, str, str]]) -> Exhibit:
    traces = []
    for result, name, colour in models:
        kinds = by_kind(result)
        means = [100 * np.mean([score.accuracy for score in scores]) for scores in kinds.values()]
        traces.append(go.Bar(x=list(kinds), y=means, name=name, marker_color=colour))
    figure = chart(traces, "Damage", "Accuracy (%)", 340, yaxis_range=[0, 102])
    return Exhibit("Accuracy under everyday damage", "Each bar is the mean over three strengths.", _with_room(figure))


def _lines(name: str) -> int:
    return 1 + name.count("<br>")


def _with_room(figure: go.Figure) -> go.Figure:
    """For a legend whose names have several lines."""
    further = sum(_lines(trace.name) - 1 for trace in figure.data)
    return figure.update_layout(height=figure.layout.height + _LINE * further)
