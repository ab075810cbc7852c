"""Charts that sum up the distances of many inputs."""

import math
from collections import Counter
from statistics import median

import numpy as np
import plotly.graph_objects as go

from core.robustness.result import RobustnessResult
from core.robustness.scores import InputScore
from core.robustness.wording.units import DistanceUnit
from dashboard.robustness.input_charts import ATTACKED, ESTIMATED, PROVED, distance_axis, where_the_truth_lies
from dashboard.shared.charts import Exhibit, chart, label, tick_labels
from dashboard.shared.colours import BLUE, RED

_MOST_CLASSES = 20
Series = tuple[str, str, list[float | None]]


def three_series(result: RobustnessResult, items: list[InputScore]) -> list[Series]:
    """The name, colour and values, in the charts' unit, of those of the three numbers that the result has."""
    factor = DistanceUnit(result).factor
    columns: dict[tuple[str, str], list[float | None]] = {
        PROVED: [item.certified for item in items],
        ESTIMATED: [None if result.masked else item.score for item in items],
        ATTACKED: [item.attack_distance for item in items],
    }
    return [
        (*kind, [None if value is None else factor * value for value in values])
        for kind, values in columns.items()
        if any(value is not None for value in values)
    ]


def inputs_exhibit(result: RobustnessResult) -> Exhibit:
    """Each point carries its input's position, for the click."""
    items = sorted(result.counted, key=lambda item: item.attack_distance)
    common = {
        "x": list(range(1, len(items) + 1)),
        "customdata": [[item.position] for item in items],
        "text": [label(f"{item.name}: {result.class_names[item.predicted]}") for item in items],
        "mode": "markers",
    }
    symbols = {PROVED[0]: "triangle-up", ESTIMATED[0]: "circle", ATTACKED[0]: "x"}
    size = 9 if len(items) <= 60 else 5
    traces = [
        go.Scatter(**common, y=values, name=name, marker={"color": colour, "symbol": symbols[name], "size": size})
        for name, colour, values in three_series(result, items)
    ]
    unit = DistanceUnit(result).axis
    figure = chart(traces, "Inputs, from the easiest to fool", f"Change ({unit})", 340, showlegend=True)
    figure.update_layout(yaxis_rangemode="tozero", xaxis_dtick=math.ceil(len(items) / 8))
    return Exhibit("Each input: proved, estimated and attacked", where_the_truth_lies(items), figure)


def accuracy_exhibit(result: RobustnessResult) -> Exhibit:
    dashes = {PROVED[0]: "dash", ESTIMATED[0]: "dot", ATTACKED[0]: "solid"}
    names = {PROVED[0]: "Proved", ESTIMATED[0]: "By CLEVER", ATTACKED[0]: "Under attack"}
    traces = [
        go.Scatter(
            **still_right(result, values),
            mode="lines",
            name=names[name],
            line={"color": colour, "shape": "hv", "dash": dashes[name], "width": 3 if name == ATTACKED[0] else 2},
        )
        for name, colour, values in three_series(result, result.counted)
    ]
    caption = "On these inputs, the true accuracy is no higher than the attack leaves"
    caption += (
        ", and no lower than what is proved." if result.counted[0].certified is not None else ". It may be lower."
    )
    return Exhibit("Accuracy as the change grows", caption, accuracy_figure(result, traces))


def accuracy_figure(result: RobustnessResult, traces: list[go.Scatter]) -> go.Figure:
    labelled = result.inputs[0].label is not None if result.inputs else result.clean_accuracy is not None
    share = f"Inputs still {'right' if labelled else 'unchanged'} (%)"
    return chart(traces, distance_axis(result), share, 340, showlegend=True).update_yaxes(range=[0, 102])


def still_right(result: RobustnessResult, distances: list[float | None]) -> dict[str, np.ndarray]:
    """The steps of an accuracy curve. An input with no distance of this kind is not counted as safe."""
    tested = sum("already-target" not in item.flags for item in result.inputs) + result.passed_over
    known = [distance for distance in distances if distance is not None]
    radii = np.sort([0.0, *filter(math.isfinite, known)])
    return {"x": radii, "y": 100 * (len(known) - np.arange(len(radii))) / tested}


def distribution_exhibit(result: RobustnessResult) -> Exhibit:
    traces = [
        go.Histogram(x=_finite(values), name=name, marker_color=colour, opacity=0.6, bingroup="distance")
        for name, colour, values in three_series(result, result.counted)[-2:]
    ]
    figure = chart(traces, distance_axis(result), "Inputs", 340, barmode="overlay", showlegend=True)
    return Exhibit("How the inputs vary", "Inputs on the left are the easiest to fool.", figure)


def _finite(values: list[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def classes_exhibit(result: RobustnessResult) -> Exhibit:
    counts = Counter(item.predicted for item in result.counted).most_common(_MOST_CLASSES)
    members = {index: [item for item in result.counted if item.predicted == index] for index, _ in counts}
    order = sorted(members, key=lambda index: median(item.attack_distance for item in members[index]))
    items = [item for index in order for item in members[index]]
    names = tick_labels([result.class_names[item.predicted] for item in items])
    traces = [
        go.Box(x=names, y=values, name=name, marker_color=colour, boxpoints=False)
        for name, colour, values in three_series(result, items)[-2:]
    ]
    size = f"Change ({DistanceUnit(result).axis})"
    figure = chart(traces, "Class", size, 340, boxmode="group", xaxis_type="category", showlegend=True)
    return Exhibit("By class", "The weakest class is on the left. A box holds the middle half of its inputs.", figure)


def methods_exhibit(result: RobustnessResult) -> Exhibit:
    items, unit = result.counted, DistanceUnit(result)
    values = {
        "CLEVER": [item.raw_score for item in items if item.score is not None and not result.masked],
        "Best attack": [item.attack_distance for item in items],
        **{name: [item.comparison[name] for item in items] for name in items[0].comparison},
    }
    medians = {name: median(each) for name, each in values.items() if each}
    colours = [BLUE if name in ("CLEVER", "SLOPE") else RED for name in medians]
    text = [unit.number(value) if math.isfinite(value) else "failed" for value in medians.values()]
    sizes = unit.factor * np.nan_to_num(list(medians.values()), posinf=0)
    bars = go.Bar(y=list(medians), x=sizes, text=text, orientation="h", marker_color=colours)
    figure = chart([bars], distance_axis(result), "Method", 300, yaxis_autorange="reversed")
    caption = (
        "Medians. Estimates are blue and attacks orange. A sound estimate is shorter than every attack. "
        "SLOPE, which uses no gradients, usually is not."
    )
    return Exhibit("The paper's comparison", caption, figure)
