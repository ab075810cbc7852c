"""Charts of the evidence for one input."""

import math

import numpy as np
import plotly.graph_objects as go

from core.data.images.levels import as_floats
from core.robustness.result import RobustnessResult
from core.robustness.scores import Fit, InputScore
from core.robustness.tables.changes import Change, changes
from core.robustness.tables.columns import Columns
from core.robustness.wording.units import DistanceUnit
from dashboard.shared.charts import Exhibit, chart, gallery, tick_labels
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, RED, faded

_MOST_BARS = 12
_SLOPE_AXIS = "Steepest slope in a batch (logits per unit of change)"


PROVED, ESTIMATED, ATTACKED = ("Proved safe", GREEN), ("CLEVER's estimate", BLUE), ("Attack succeeds", RED)
"""The name and colour of each of the three numbers, in every chart."""


def distance_axis(result: RobustnessResult) -> str:
    return f"Size of the change ({DistanceUnit(result).axis})"


def attack_exhibit(result: RobustnessResult, item: InputScore) -> Exhibit:
    if item.adversarial is not None and item.adversarial_class is not None:
        shown = change_exhibit(result, item.x, item.adversarial, item.predicted, item.adversarial_class)
        return Exhibit("The smallest change found that fools the model", shown.caption, shown.figure)
    if item.x.ndim == 3:
        figure = gallery([item.x], [result.class_names[item.predicted]], 3, 210)
    else:
        figure = _column_changes(result, [])
    return Exhibit("The input", "No adversarial example was found for it.", figure)


def change_exhibit(result: RobustnessResult, x: np.ndarray, changed: np.ndarray, before: int, after: int) -> Exhibit:
    title, names = "A change that fools the model", result.class_names
    if x.ndim != 3:
        found = row_changes(result, x, changed)
        more = f" The largest {_MOST_BARS} of {len(found)} are shown." if len(found) > _MOST_BARS else ""
        caption = f"These changes turn {names[before]} into {names[after]}.{more}"
        return Exhibit(title, caption, _column_changes(result, found[:_MOST_BARS]))
    change = changed - as_floats(x)
    gain = 0.5 / max(float(np.abs(change).max()), 1e-9)
    captions = [
        f"Input\n{names[before]}",
        f"Change\namplified ×{gain:,.{0 if gain >= 10 else 1}f}",
        f"Input + change\n{names[after]}",
    ]
    caption = "Under each image is the model's answer. In the change, mid-grey means that a pixel stays as it was."
    return Exhibit(title, caption, gallery([x, 0.5 + gain * change, changed], captions, 3, 210))


def row_changes(result: RobustnessResult, row: np.ndarray, changed: np.ndarray) -> list[Change]:
    return changes(result.table or Columns.raw(result.columns, len(row)), row, changed)


def _column_changes(result: RobustnessResult, found: list[Change]) -> go.Figure:
    columns = tick_labels([change.name for change in found])
    moves = [" → ".join(tick_labels([change.before, change.after])) for change in found]
    names = [": ".join(pair) for pair in zip(columns, moves, strict=True)]
    places = list(range(len(found)))
    bars = go.Bar(x=[change.size for change in found], y=places, orientation="h", marker_color=RED)
    axis = {"tickvals": places, "ticktext": names, "autorange": "reversed"}
    return chart([bars], f"Change ({DistanceUnit(result).axis})", "Column", 110 + 26 * max(len(found), 3), yaxis=axis)


def three_numbers_exhibit(result: RobustnessResult, item: InputScore) -> Exhibit:
    unit = DistanceUnit(result)
    values = [item.certified, item.score, item.attack_distance if item.adversarial is not None else None]
    text = ["none" if value is None else unit.number(value, down=place == 0) for place, value in enumerate(values)]
    names, colours = zip(PROVED, ESTIMATED, ATTACKED, strict=True)
    sizes = [unit.factor * (value or 0) for value in values]
    bars = go.Bar(
        x=sizes, y=names, text=text, textposition="outside", cliponaxis=False, orientation="h", marker_color=colours
    )
    figure = chart([bars], distance_axis(result), "Evidence", 210, yaxis_autorange="reversed", margin_r=40)
    return Exhibit("Proved, estimated and attacked", where_the_truth_lies([item]), figure)


def where_the_truth_lies(items: list[InputScore]) -> str:
    if any(item.certified is not None for item in items):
        return "The smallest change that fools the model lies between the proof and the attack. CLEVER estimates it."
    return "The smallest change that fools the model is at most the attack's. Nothing is proved, so it may be far less."


def maxima_figure(maxima: np.ndarray, fit: Fit | None, height: int = 300) -> go.Figure:
    if fit is None:
        # Plotly would make one bin of equal values, a whole unit wide.
        top = float(maxima.max()) or 1.0
        counts, edges = np.histogram(maxima, 41, (0, 1.0125 * top))
        bar = go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name="Batch maxima", marker_color=BLUE)
        return chart([bar], _SLOPE_AXIS, "Batches", height, xaxis_range=[0, 1.15 * top], bargap=0.1)
    density, edges = np.histogram(maxima, int(np.clip(2 * len(maxima) ** 0.45, 6, 32)), density=True)
    grid = np.linspace(max(2 * edges[0] - edges[1], 0), fit.location, 300)
    curve = fit.law.density(grid)
    top = 1.05 * max(curve.max(), density.max())
    traces = [
        go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=density, name="Batch maxima", marker_color=faded(BLUE, 0.6)),
        go.Scatter(x=grid, y=curve, name=f"Fit (K-S p = {fit.ks_p:.2g})", line={"color": ORANGE, "width": 3}),
        go.Scatter(
            x=[fit.location] * 2,
            y=[0, top],
            name=f"Endpoint {fit.location:.3g}{' (shape at its cap)' if fit.at_cap else ''}",
            mode="lines",
            line={"color": RED, "dash": "dash"},
        ),
    ]
    return chart(traces, _SLOPE_AXIS, "Density", height, bargap=0.04)


def maxima_exhibit(item: InputScore, rank: int = 0) -> Exhibit:
    fit = item.targets[rank].fit
    caption = (
        "Each batch of nearby points gives its steepest slope. Such maxima follow a reverse Weibull curve, whose "
        "right end estimates the steepest slope anywhere nearby. The score is the model's lead divided by that."
        if fit
        else "Most batches gave the same steepest slope, so that value is used and there is nothing to fit."
    )
    if fit and fit.at_cap:
        caption += f" Here the shape is at its cap of {fit.shape:.0f}, so the cap, not the data, sets the endpoint."
    return Exhibit("How steep the model gets", caption, maxima_figure(item.batch_maxima[rank], fit))


def quantile_exhibit(maxima: np.ndarray, fit: Fit) -> Exhibit:
    expected = fit.law.quantile((np.arange(len(maxima)) + 0.5) / len(maxima))
    ends = [expected[0], expected[-1]]
    traces = [
        go.Scatter(x=ends, y=ends, mode="lines", name="A perfect fit", line={"color": GREY, "dash": "dash"}),
        go.Scatter(x=expected, y=np.sort(maxima), mode="markers", name="Batch maxima", marker_color=BLUE),
    ]
    figure = chart(traces, "Slope that the fitted curve expects", "Slope seen", 300)
    return Exhibit("Does the curve fit? (Q-Q plot)", "Points close to the line mean a good fit.", figure)


def targets_exhibit(result: RobustnessResult, item: InputScore) -> Exhibit:
    """For an input that has a score."""
    factor = DistanceUnit(result).factor
    room = max(0, _MOST_BARS - len(item.targets))
    kinds = {
        "Fitted": (BLUE, [(target.target, target.score or 0.0) for target in item.targets[:_MOST_BARS]]),
        "Rough (dropped early)": (
            GREY,
            list(zip(item.dropped_targets[:room], item.dropped_scores[:room], strict=True)),
        ),
    }
    targets = [target for _, pairs in kinds.values() for target, _ in pairs]
    traces: list[go.Bar | go.Scatter] = [
        go.Bar(
            x=[factor * score for _, score in pairs],
            y=[targets.index(t) for t, _ in pairs],
            name=name,
            marker_color=colour,
        )
        for name, (colour, pairs) in kinds.items()
        if pairs
    ]
    if math.isfinite(item.attack_distance) and item.adversarial_class in targets:
        where = {"x": [factor * item.attack_distance], "y": [targets.index(item.adversarial_class)]}
        traces.append(
            go.Scatter(**where, name="Attack", mode="markers", marker={"color": RED, "size": 12, "symbol": "x"})
        )
    ticks = {"tickvals": list(range(len(targets))), "ticktext": tick_labels([result.class_names[t] for t in targets])}
    figure = chart(
        traces,
        distance_axis(result),
        "Target class",
        max(300, 110 + 22 * len(targets)),
        yaxis=ticks | {"autorange": "reversed"},
    )
    figure.update_traces(orientation="h", selector={"type": "bar"}).update_layout(barmode="overlay")
    return Exhibit("Score by target class", "The shortest bar is the easiest mistake to cause.", figure)
