"""Charts of the evidence for one input."""

import math

import numpy as np
import plotly.graph_objects as go

from core.base.norms import NORM_NAMES
from core.data.images.levels import as_floats
from core.robustness.result import Fit, InputScore, RobustnessResult
from dashboard.shared.charts import Exhibit, chart, gallery, label
from dashboard.shared.colours import BLUE, GREY, ORANGE, RED, faded

_MOST_BARS = 12


def distance_axis(result: RobustnessResult) -> str:
    units = "black to white is 1" if result.inputs[0].x.ndim == 3 else "in the columns' units"
    return f"Size of the change ({NORM_NAMES[result.config.norm]}, {units})"


def attack_exhibit(result: RobustnessResult, item: InputScore) -> Exhibit:
    names = result.class_names
    x = as_floats(item.x)
    if item.adversarial is None or item.adversarial_class is None:
        shown = gallery([x], [names[item.predicted]], 3, 210) if x.ndim == 3 else _column_changes(result, x, x)
        return Exhibit("The input", "No adversarial example was found for it.", shown)
    title = "The smallest change found that fools the model"
    if x.ndim != 3:
        caption = f"These changes turn {names[item.predicted]} into {names[item.adversarial_class]}."
        return Exhibit(title, caption, _column_changes(result, x, item.adversarial))
    change = item.adversarial - x
    gain = 0.5 / max(float(np.abs(change).max()), 1e-9)
    captions = [
        f"Input\n{names[item.predicted][:24]}",
        f"Change\namplified ×{gain:,.{0 if gain >= 10 else 1}f}",
        f"Input + change\n{names[item.adversarial_class][:24]}",
    ]
    caption = "Under each image is the model's answer. In the change, mid-grey means that a pixel stays as it was."
    return Exhibit(title, caption, gallery([x, 0.5 + gain * change, item.adversarial], captions, 3, 210))


def _column_changes(result: RobustnessResult, row: np.ndarray, changed: np.ndarray) -> go.Figure:
    change = (changed - row).ravel()
    largest = np.argsort(np.abs(change))[-_MOST_BARS:]
    names = [label(result.columns[index] if result.columns else f"column {index}") for index in largest]
    text = [f"{row.flat[index]:.4g} → {changed.flat[index]:.4g}" for index in largest]
    bars = go.Bar(x=change[largest], y=names, text=text, orientation="h", marker_color=RED)
    return chart([bars], "Change, in the column's units", "Column", 260, yaxis_type="category")


def maxima_figure(maxima: np.ndarray, fit: Fit | None, height: int = 300) -> go.Figure:
    if fit is None:
        bar = go.Histogram(x=maxima, name="Batch maxima", marker_color=faded(BLUE, 0.6))
        return chart([bar], "Steepest slope in a batch (logits per unit of change)", "Batches", height)
    density, edges = np.histogram(maxima, int(np.clip(2 * len(maxima) ** 0.45, 6, 32)), density=True)
    grid = np.linspace(edges[0] - (edges[1] - edges[0]), fit.location, 300)
    curve = fit.law.density(grid)
    top = 1.05 * max(curve.max(), density.max())
    traces = [
        go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=density, name="Batch maxima", marker_color=faded(BLUE, 0.6)),
        go.Scatter(x=grid, y=curve, name=f"Fit (K-S p = {fit.ks_p:.2g})", line={"color": ORANGE, "width": 3}),
        go.Scatter(
            x=[fit.location] * 2,
            y=[0, top],
            name=f"Endpoint {fit.location:.3g}",
            mode="lines",
            line={"color": RED, "dash": "dash"},
        ),
    ]
    return chart(traces, "Steepest slope in a batch (logits per unit of change)", "Density", height, bargap=0.04)


def maxima_exhibit(item: InputScore, rank: int = 0) -> Exhibit:
    fit = item.targets[rank].fit
    caption = (
        "Each batch of nearby points gives its steepest slope. Such maxima follow a reverse Weibull curve, whose "
        "right end estimates the steepest slope anywhere nearby. The score is the model's lead divided by that."
        if fit
        else "Most batches gave the same steepest slope, so that value is used and there is nothing to fit."
    )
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
    room = max(0, _MOST_BARS - len(item.targets))
    kinds = {
        "Fitted": (BLUE, [(target.target, target.score) for target in item.targets[:_MOST_BARS]]),
        "Rough (dropped early)": (
            GREY,
            list(zip(item.dropped_targets[:room], item.dropped_scores[:room], strict=True)),
        ),
    }
    targets = [target for _, pairs in kinds.values() for target, _ in pairs]
    traces: list[go.Bar | go.Scatter] = [
        go.Bar(x=[score for _, score in pairs], y=[targets.index(t) for t, _ in pairs], name=name, marker_color=colour)
        for name, (colour, pairs) in kinds.items()
        if pairs
    ]
    if math.isfinite(item.attack_distance) and item.adversarial_class in targets:
        where = {"x": [item.attack_distance], "y": [targets.index(item.adversarial_class)]}
        traces.append(
            go.Scatter(**where, name="Attack", mode="markers", marker={"color": RED, "size": 12, "symbol": "x"})
        )
    ticks = {"tickvals": list(range(len(targets))), "ticktext": [label(result.class_names[t][:24]) for t in targets]}
    figure = chart(traces, distance_axis(result), "Target class", 300, yaxis=ticks | {"autorange": "reversed"})
    figure.update_traces(orientation="h", selector={"type": "bar"}).update_layout(barmode="overlay")
    return Exhibit("Score by target class", "The shortest bar is the easiest mistake to cause.", figure)
