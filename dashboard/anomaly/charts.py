"""Scores, thresholds and the comparison with other detectors; and what the report shows of an anomaly run."""

from collections.abc import Iterator

import numpy as np
import plotly.graph_objects as go

from core.anomaly.result import AnomalyResult
from dashboard.anomaly.item_charts import causes_exhibit, flagged_exhibit, rebuilt_exhibit, slots_exhibit
from dashboard.anomaly.model_charts import codes_exhibit, losses_exhibit, sweep_exhibit
from dashboard.anomaly.photograph_charts import closeups_exhibit, overlay_exhibit
from dashboard.shared.charts import Exhibit, chart, label
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, YELLOW, faded

_BINS = 48
_MOST_POINTS = 2000
_LINES = ((BLUE, "solid"), (ORANGE, "dash"), (GREEN, "dot"), (PURPLE, "dashdot"), (YELLOW, "longdash"))


def exhibits(result: AnomalyResult) -> Iterator[Exhibit]:
    if result.unit == "image":
        yield flagged_exhibit(result)
    yield scores_exhibit(result, result.threshold, 220)
    if result.timeline:
        yield timeline_exhibit(result)
    highest = result.explanations[0]
    if result.encoder:
        yield overlay_exhibit(highest, result.threshold)
        yield closeups_exhibit(highest)
    elif result.unit == "image":
        yield rebuilt_exhibit(result.explanations[:6])
    else:
        yield causes_exhibit(highest)
    if result.rankings:
        yield roc_exhibit(result)
        yield precision_exhibit(result)
    if result.slot_pictures is not None:
        yield slots_exhibit(result)
    yield losses_exhibit(result)
    yield codes_exhibit(result)
    if result.sweep:
        yield sweep_exhibit(result)


def scores_exhibit(result: AnomalyResult, threshold: float, height: int = 280) -> Exhibit:
    """Histograms on a log scale. Each group is drawn as shares of itself, since anomalies are few."""
    groups = _groups(result)
    low = min(max(float(np.quantile(result.scores, 0.005)), result.threshold / 1000, 1e-12), threshold / 1.5 + 1e-12)
    high = max(float(result.scores.max()), threshold * 1.5, 2 * low)
    edges = np.geomspace(low, high, _BINS + 1)
    areas = []
    for name, colour, scores in groups:
        shares = np.histogram(scores.astype(float).clip(low, high), edges)[0] / len(scores)
        areas.append(
            go.Scatter(
                x=np.repeat(edges, 2),
                y=np.r_[0, np.repeat(shares, 2), 0],
                name=f"{name} ({len(scores):,})",
                mode="lines",
                fill="tozeroy",
                line={"color": colour, "width": 1.5},
                fillcolor=faded(colour, 0.35),
                hovertemplate="score %{x:.3g}: %{y:.1%}",
            )
        )
    top = 1.08 * max(area.y.max() for area in areas)
    line = {"color": GREY, "dash": "dash", "width": 2.5}
    areas.append(go.Scatter(x=[threshold] * 2, y=[0, top], name="Threshold", mode="lines", line=line, hoverinfo="x"))
    figure = chart(areas, "Anomaly score (reconstruction error, log scale)", "Share of group", height=height)
    figure.update_layout(xaxis={"type": "log", "dtick": "D2" if high / low < 2000 else 1, "minorloglabels": "complete"})
    figure.update_layout(yaxis={"tickformat": ".0%", "range": [0, top]})
    caption = (
        f"The model rebuilds each {result.unit} from the normal patterns that it remembers, and the score is how badly "
        "it fails. Everything to the right of the threshold is flagged."
    )
    return Exhibit(f"How abnormal each {result.unit} looks", caption, figure)


def timeline_exhibit(result: AnomalyResult) -> Exhibit:
    """The highest of the flagged rows, and an even sample of the rest."""
    assert result.timeline
    seconds = result.timeline.seconds
    dated = np.flatnonzero(~np.isnan(seconds))
    flags = result.scores[dated] > result.threshold
    passed, flagged = dated[~flags], dated[flags]
    groups = (
        ("Not flagged", BLUE, "circle", passed[:: len(passed) // _MOST_POINTS + 1]),
        ("Flagged", RED, "x", flagged[np.argsort(-result.scores[flagged])[:_MOST_POINTS]]),
    )
    points = [
        go.Scatter(
            x=seconds[rows].astype("datetime64[s]"),
            y=result.scores[rows],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 5},
        )
        for name, colour, symbol, rows in groups
    ]
    figure = chart(points, label(result.timeline.column), "Score (log scale)", height=240, yaxis={"type": "log"})
    caption = (
        "Each row is judged by itself, and trends are not judged. Flags that bunch together point to one event, "
        f"and scores that creep up to drift. At most {_MOST_POINTS:,} rows of each kind are drawn."
    )
    return Exhibit("Scores along time", caption, figure)


def _groups(result: AnomalyResult) -> list[tuple[str, str, np.ndarray]]:
    if result.labels is None:
        held_out = [] if result.mixed else [("Normal, kept out of training", GREEN, result.normal_scores)]
        return [(f"All {result.unit}s scored", BLUE, result.scores), *held_out]
    kinds = {0: ("Known normal", BLUE), 1: ("Known abnormal", RED), -1: ("No label", GREY)}
    return [(*look, result.scores[result.labels == kind]) for kind, look in kinds.items() if kind in result.labels]


def roc_exhibit(result: AnomalyResult) -> Exhibit:
    curves = [(f"{r.name} {r.auc:.3f}", r.false_alarm_rate, r.recall) for r in result.rankings]
    caption = (
        "Each line is one detector at every threshold; nearer the top left is better. The number is the area under it "
        "(AUC): the chance that an anomaly outscores a normal item. 0.5 is guessing."
    )
    if result.unit == "row":
        caption += " kNN is the better of two: on z-scores and on range-scaled columns."
    if result.encoder:
        caption += " The others are given the same pretrained features, averaged over each photograph."
    return Exhibit("ROC curve", caption, _curves(curves, "False-alarm rate", "Anomalies caught (recall)"))


def precision_exhibit(result: AnomalyResult) -> Exhibit:
    curves = [(f"{r.name} {r.average_precision:.3f}", r.recall, r.precision) for r in result.rankings]
    caption = "Catching more anomalies makes more flags wrong; higher is better. The number is the average precision."
    return Exhibit(
        "Precision and recall", caption, _curves(curves, "Anomalies caught (recall)", "Right flags (precision)")
    )


def _curves(curves: list[tuple[str, np.ndarray, np.ndarray]], across: str, up: str) -> go.Figure:
    lines = [
        go.Scatter(x=x, y=y, name=name, mode="lines", line={"color": colour, "dash": dash, "width": 2 if rank else 3.5})
        for rank, ((name, x, y), (colour, dash)) in enumerate(zip(curves, _LINES, strict=False))
    ]
    shares = {"tickformat": ".0%", "range": [-0.02, 1.02]}
    return chart(lines, across, up, height=340, xaxis=shares, yaxis=shares, showlegend=True)
