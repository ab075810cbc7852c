"""Charts that sum up a model's robustness over many inputs, or compare models."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from statistics import median

import numpy as np
import plotly.graph_objects as go

from core.robustness.result import InputScore, RobustnessResult
from dashboard.robustness.input_charts import attack_exhibit, distance_axis, maxima_exhibit, targets_exhibit
from dashboard.shared.charts import Exhibit, chart, label
from dashboard.shared.colours import BLUE, GREY, ORANGE, PALETTE, RED


def typical_input(result: RobustnessResult) -> InputScore:
    """The input with the median attack distance."""
    ranked = sorted(result.counted or result.inputs, key=lambda item: item.attack_distance)
    return ranked[(len(ranked) - 1) // 2]


def exhibits(result: RobustnessResult) -> Iterator[Exhibit]:
    item = typical_input(result)
    yield attack_exhibit(result, item)
    if len(result.counted) > 1:
        yield from (accuracy_exhibit([result]), distribution_exhibit(result), classes_exhibit(result))
    if item.targets:
        yield from (maxima_exhibit(item), targets_exhibit(result, item))
    if result.config.compare and result.counted:
        yield methods_exhibit(result)


def compared(results: Sequence[RobustnessResult]) -> list[Exhibit]:
    """Distances can share an axis only if they are in one norm, on inputs of one shape."""
    if len({(result.config.norm, result.inputs[0].x.shape) for result in results}) > 1:
        return []
    if not all(result.counted for result in results):
        return []
    names = [
        f"{name} (masked)" if result.masked else name for name, result in zip(_names(results), results, strict=True)
    ]
    scores = [None if result.masked else median(item.score for item in result.counted) for result in results]
    attacks = [median(item.attack_distance for item in result.counted) for result in results]
    traces = [
        go.Bar(y=names, x=values, name=name, orientation="h", marker_color=colour, texttemplate="%{x:.2g}")
        for name, values, colour in (("CLEVER score", scores, BLUE), ("Attack's distance", attacks, RED))
    ]
    axis = {"autorange": "reversed", "type": "category"}
    bars = chart(traces, distance_axis(results[0]), "Model", 340, yaxis=axis)
    caption = "Medians; longer is more robust. A model that masks its gradients gets no score."
    return [Exhibit("How large a change it takes", caption, bars), accuracy_exhibit(results)]


def _names(results: Sequence[RobustnessResult]) -> list[str]:
    uses = Counter(result.model for result in results)
    return [label(result.model) + f" ({n})" * (uses[result.model] > 1) for n, result in enumerate(results, 1)]


def accuracy_exhibit(results: Sequence[RobustnessResult]) -> Exhibit:
    several = len(results) > 1
    traces = []
    for result, name, colour in zip(results, _names(results), cycle(PALETTE), strict=False):
        tested = [item for item in result.inputs if "already-target" not in item.flags]
        attack = _still_right([item.attack_distance for item in result.counted], len(tested))
        line = {"color": colour if several else RED, "shape": "hv", "width": 3}
        traces.append(go.Scatter(**attack, mode="lines", name=name if several else "Under attack", line=line))
        if not result.masked:
            estimate = _still_right([item.score for item in result.counted], len(tested))
            line = {"color": colour if several else BLUE, "shape": "hv", "dash": "dot"}
            traces.append(go.Scatter(**estimate, mode="lines", name="By CLEVER", line=line, showlegend=not several))
    labelled = results[0].inputs[0].label is not None
    figure = chart(traces, distance_axis(results[0]), f"Inputs still {'right' if labelled else 'unchanged'} (%)", 340)
    caption = "Solid: what the attack achieves. Dotted: CLEVER's cautious estimate. The truth should lie between them."
    return Exhibit("Accuracy as the change grows", caption, figure.update_yaxes(range=[0, 102]))


def _still_right(distances: list[float], tested: int) -> dict[str, np.ndarray]:
    radii = np.sort([0.0, *filter(math.isfinite, distances)])
    return {"x": radii, "y": 100 * (len(distances) - np.arange(len(radii))) / max(tested, 1)}


def distribution_exhibit(result: RobustnessResult) -> Exhibit:
    traces = [
        go.Histogram(x=list(filter(math.isfinite, values)), name=name, marker_color=colour, opacity=0.65, bingroup="d")
        for name, values, colour in _series(result, result.counted)
    ]
    figure = chart(traces, distance_axis(result), "Inputs", 340, barmode="overlay", showlegend=True)
    return Exhibit("How the inputs vary", "Inputs on the left are the easiest to fool.", figure)


def _series(result: RobustnessResult, items: list[InputScore]) -> list[tuple[str, list[float], str]]:
    attack = ("Attack's distance", [item.attack_distance for item in items], RED)
    return [attack] if result.masked else [("CLEVER score", [item.score for item in items], BLUE), attack]


def classes_exhibit(result: RobustnessResult) -> Exhibit:
    counts = Counter(item.predicted for item in result.counted).most_common(20)
    members = {index: [item for item in result.counted if item.predicted == index] for index, _ in counts}
    order = sorted(members, key=lambda index: median(item.score for item in members[index]))
    items = [item for index in order for item in members[index]]
    names = [label(result.class_names[item.predicted][:24]) for item in items]
    traces = [
        go.Box(x=names, y=values, name=name, marker_color=colour, boxpoints=False)
        for name, values, colour in _series(result, items)
    ]
    size = distance_axis(result).partition(",")[0] + ")"
    figure = chart(traces, "Class", size, 340, boxmode="group", xaxis_type="category", showlegend=True)
    return Exhibit("By class", "The weakest class is on the left. A box holds the middle half of its inputs.", figure)


def scatter_exhibit(result: RobustnessResult) -> Exhibit:
    """Each point carries its input's position, for the click."""
    traces = []
    for name, colour, symbol, counts in (("Counted", BLUE, "circle", True), ("Misclassified", ORANGE, "x", False)):
        items = [item for item in result.inputs if item.counts == counts and item.targets]
        traces.append(
            go.Scatter(
                x=[item.attack_distance for item in items],
                y=[item.raw_score for item in items],
                customdata=[[item.position] for item in items],
                text=[label(f"{item.name}: {result.class_names[item.predicted]}") for item in items],
                name=name,
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 9},
            )
        )
    ends = [0, max((item.attack_distance for item in result.inputs if item.adversarial is not None), default=1)]
    traces.append(go.Scatter(x=ends, y=ends, mode="lines", name="Equal", line={"color": GREY, "dash": "dash"}))
    figure = chart(traces, f"Attack: {distance_axis(result).replace('Size', 'size')}", "CLEVER's own estimate", 340)
    caption = "Click a point to open that input. Above the dashed line, the attack has refuted the estimate."
    return Exhibit("Estimate against attack", caption, figure)


def methods_exhibit(result: RobustnessResult) -> Exhibit:
    items = result.counted
    values = {
        "CLEVER": [item.raw_score for item in items],
        "Best attack": [item.attack_distance for item in items],
        **{name: [item.comparison[name] for item in items] for name in items[0].comparison},
    }
    colours = [BLUE if name in ("CLEVER", "SLOPE") else RED for name in values]
    medians = [median(each) for each in values.values()]
    text = [f"{value:.3g}" if math.isfinite(value) else "failed" for value in medians]
    bars = go.Bar(y=list(values), x=np.nan_to_num(medians, posinf=0), text=text, orientation="h", marker_color=colours)
    figure = chart([bars], distance_axis(result), "Method", 300, yaxis_autorange="reversed")
    caption = (
        "Medians. Estimates are blue and attacks orange. A sound estimate is shorter than every attack. "
        "SLOPE, which uses no gradients, usually is not."
    )
    return Exhibit("The paper's comparison", caption, figure)
