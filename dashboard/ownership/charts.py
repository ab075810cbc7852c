"""The figures of an ownership test."""

from collections.abc import Iterator
from itertools import cycle, repeat

import numpy as np
import plotly.graph_objects as go

from core.ownership.config import CHECK_LEVEL, LIKELY, METHOD_NAMES, Method
from core.ownership.result import (
    Check,
    Evidence,
    ForecastResult,
    Judgement,
    LabResult,
    OwnershipResult,
    SplitResult,
    chance_text,
)
from dashboard.shared.charts import Exhibit, chart, gallery, tick_labels, wrapped_label
from dashboard.shared.colours import BLUE, DIVERGING, GREEN, GREY, ORANGE, PURPLE, RED, SKY

AnyResult = OwnershipResult | LabResult | ForecastResult | SplitResult
FLOOR = 1e-12
"""Smaller p-values are drawn here, so that the region around the threshold stays readable."""
MOST_CLASSES = 20
SIDES = {"Private": PURPLE, "Public": BLUE}
_VERDICT_COLOURS = {"used": RED, "inconclusive": BLUE, "withheld": GREY}
_SCORES: dict[Method, str] = {
    "calibrated": "Confidence above what the references predict (points)",
    "blind-walk": "Likeness to training data (points)",
    "mingd": "Likeness to training data (points)",
}
_GRIDS: dict[Method, tuple[str, str, str]] = {
    "calibrated": ("Advantage by class", "Difficulty", "Points"),
    "blind-walk": ("Steps to the boundary", "Noise", "Steps"),
    "mingd": ("Distance to each class", "Target class", "L2"),
}


def exhibits(result: AnyResult) -> list[Exhibit]:
    """For reports, which go to other people. So they show no private example unless that was asked for."""
    if isinstance(result, SplitResult):
        return [sides(result)]
    if isinstance(result, ForecastResult):
        return [chances(result) if result.prospects else checks(result.checks)]
    test = result.test if isinstance(result, LabResult) else result
    examined = [suspect for suspect in test.suspects if test.decisive(suspect)]
    if not examined:
        return [checks(test.checks)]
    method = test.config.method
    strongest = min(examined, key=lambda suspect: suspect.evidence[method].raw_p_value)
    shown = [advantages(test, method), growth(test, method), distributions(strongest, method)]
    shown.append(heat_map(test, strongest, method))
    if test.config.show_examples:
        shown += pictures(test, strongest, method)
    if test.config.compare:
        shown.append(methods(test))
    return [*shown, checks(test.checks)]


def _examined(result: OwnershipResult, method: Method) -> list[tuple[Judgement, Evidence]]:
    return [(one, one.evidence[method]) for one in result.suspects + result.controls if method in one.evidence]


def _rows(names: list[str]) -> dict:
    """An axis of names, by position."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": tick_labels(names)}
    return {**ticks, "range": [len(names) - 0.5, -0.5], "zeroline": False, "showgrid": False}


def _p_axis(title: str) -> dict:
    ticks = {
        "tickvals": [1, 1e-2, 1e-4, 1e-6, 1e-9, FLOOR],
        "ticktext": ["1", "0.01", "10⁻⁴", "10⁻⁶", "10⁻⁹", "≤10⁻¹²"],
    }
    return {"type": "log", "range": [0.5, -12.7], "title": {"text": title}, **ticks}


def _threshold(axis: str, value: float) -> dict:
    across = "y" if axis == "x" else "x"
    ends = {f"{axis}0": value, f"{axis}1": value, f"{across}0": 0, f"{across}1": 1, f"{across}ref": "paper"}
    return {"type": "line", "line": {"color": GREY, "dash": "dash", "width": 1.5}, **ends}


def advantages(result: OwnershipResult, method: Method) -> Exhibit:
    examined = _examined(result, method)
    groups: dict[tuple[str, str], list[int]] = {}
    for row, (one, evidence) in enumerate(examined):
        verdict = "used" if evidence.p_value < result.config.alpha else "inconclusive"
        group = (verdict.capitalize(), _VERDICT_COLOURS[verdict]) if one.role == "suspect" else ("Control", GREY)
        groups.setdefault(group, []).append(row)
    traces = [
        go.Scatter(
            x=[examined[row][1].effect for row in rows],
            y=rows,
            error_x={"array": [examined[row][1].interval[1] - examined[row][1].effect for row in rows], "width": 5},
            mode="markers",
            marker={"color": colour, "size": 12, "symbol": "diamond" if name == "Control" else "circle"},
            name=name,
            hovertemplate="%{x:+.1f} points",
        )
        for (name, colour), rows in groups.items()
    ]
    layout = {"yaxis": _rows([one.name for one, _ in examined]), "shapes": [_threshold("x", 0)], "showlegend": True}
    return Exhibit(
        "Suspects beside the controls",
        f"How much better each model does on private examples than on public ones, with a {confidence(result)} "
        "interval. An independent model lies near zero. The two stand-ins were trained for comparison, "
        "the honest one without the examples that it is tested on.",
        chart(traces, "Advantage on private data (points)", "", height=110 + 28 * len(examined), **layout),
    )


def confidence(result: OwnershipResult) -> str:
    return f"{100 - 200 * result.config.alpha:.6g}%"


def growth(result: OwnershipResult, method: Method) -> Exhibit:
    def lines(*colours: str) -> Iterator[dict]:
        return cycle({"color": colour, "dash": dash} for dash in ("solid", "dash") for colour in colours)

    warm, cool, grey = lines(RED, ORANGE, PURPLE), lines(BLUE, SKY, GREEN), repeat({"color": GREY, "dash": "dot"})
    traces = [
        go.Scatter(
            x=evidence.curve_sizes,
            y=evidence.curve_p_values.clip(FLOOR),
            name=wrapped_label(one.name),
            mode="lines",
            line=next(grey if one.role != "suspect" else warm if evidence.p_value < result.config.alpha else cool),
            hovertemplate="%{x} examples: p = %{y:.2g}",
        )
        for one, evidence in _examined(result, method)
        if one.role != "trained control"
    ]
    layout = {
        "xaxis": {"type": "log", "tickvals": [20, 50, 100, 200, 500, 1000, 2000, 5000, 10000]},
        "yaxis": _p_axis("p-value (higher up is stronger)"),
        "shapes": [_threshold("y", result.config.alpha)],
        "legend": {"orientation": "v", "xref": "paper", "x": 1.02, "yref": "paper"},
    }
    return Exhibit(
        "Evidence against the number of examples",
        "Real evidence keeps growing, while chance wanders. The level line is the threshold for a single suspect. "
        "Only the last point counts: stopping at a lucky one would be cheating.",
        chart(traces, "Examples asked about, private and public together", "", height=340, **layout),
    )


def side_histograms(scores: np.ndarray, is_private: np.ndarray, x: str, height: int = 300) -> go.Figure:
    edges = np.histogram_bin_edges(scores, 24)
    traces = [
        go.Bar(
            x=(edges[:-1] + edges[1:]) / 2,
            y=100 * np.histogram(scores[chosen], edges)[0] / max(chosen.sum(), 1),
            name=f"{side} ({chosen.sum():,})",
            marker={"color": colour, "opacity": 0.6},
            hovertemplate="%{y:.1f}%",
        )
        for (side, colour), chosen in zip(SIDES.items(), (is_private, ~is_private), strict=True)
    ]
    return chart(traces, x, "Share of examples (%)", height=height, barmode="overlay", bargap=0.03)


def distributions(judgement: Judgement, method: Method) -> Exhibit:
    evidence = judgement.evidence[method]
    return Exhibit(
        f"Scores of {judgement.name}",
        "A model that owes nothing to the private data scores both sets alike. For one that does, private scores lie "
        "further to the right.",
        side_histograms(evidence.scores, evidence.is_private, _SCORES[method], 340),
    )


def heat_map(result: OwnershipResult, judgement: Judgement, method: Method) -> Exhibit:
    evidence, (title, across, unit) = judgement.evidence[method], _GRIDS[method]
    rows = np.sort(np.argsort(np.isnan(evidence.grid).sum(1), kind="stable")[:MOST_CLASSES])
    # One scale for every model, or an honest one's noise would look as vivid as a theft.
    values = np.concatenate([seen.grid[~np.isnan(seen.grid)] for _, seen in _examined(result, method)])
    reach = float(np.quantile(np.abs(values), 0.95)) if len(values) else 1.0
    cells = go.Heatmap(
        z=evidence.grid[rows],
        zmin=-reach,
        zmax=reach,
        colorscale=DIVERGING,
        colorbar={"title": {"text": unit}, "thickness": 12},
        hovertemplate="%{z:+.3g}<extra></extra>",
        hoverongaps=False,
        xgap=1,
        ygap=1,
    )
    columns = _rows(evidence.grid_columns) | {"range": [-0.5, len(evidence.grid_columns) - 0.5]}
    layout = {"xaxis": columns, "yaxis": _rows([result.class_names[row] for row in rows])}
    return Exhibit(
        title,
        f"For {judgement.name}, the private mean less the public mean. Red is higher on private. Each cell rests "
        "on few examples, and an empty one had none on one side.",
        chart([cells], across, "True class", height=max(340, 100 + 20 * len(rows)), **layout),
    )


TELLING = (
    "The private examples with the highest scores, each with its position in the private set. They illustrate a "
    "verdict and prove nothing alone: even an honest model has some."
)


def pictures(result: OwnershipResult, judgement: Judgement, method: Method) -> list[Exhibit]:
    """The most telling examples, if they are images."""
    telling = judgement.evidence[method].telling
    if telling.values.ndim != 4 or not len(telling.values):
        return []
    captions = [
        f"{result.class_names[number]}\n#{position}\n{score:+.0f} points"
        for number, position, score in zip(telling.labels, telling.positions, telling.scores, strict=True)
    ]
    return [
        Exhibit(
            "The most telling examples", TELLING, gallery(list(telling.values), captions, columns=8, row_height=165)
        )
    ]


def methods(result: OwnershipResult) -> Exhibit:
    traces = []
    styles = zip(METHOD_NAMES.items(), (RED, GREEN, ORANGE), ("circle", "square", "diamond"), strict=True)
    for index, ((method, name), colour, symbol) in enumerate(styles):
        seen = {row: one.evidence[method] for row, one in enumerate(result.suspects) if method in one.evidence}
        if seen:
            traces.append(
                go.Scatter(
                    x=[max(evidence.p_value, FLOOR) for evidence in seen.values()],
                    y=[row + 0.22 * (index - 1) for row in seen],
                    name=f"{name}: {np.mean([evidence.queries for evidence in seen.values()]):,.0f} queries",
                    mode="markers",
                    marker={"color": colour, "symbol": symbol, "size": 12},
                    hovertemplate="p = %{x:.2g}",
                )
            )
    layout = {
        "xaxis": _p_axis("p-value (further right is stronger)"),
        "yaxis": _rows([one.name for one in result.suspects]) | {"showgrid": True},
        "shapes": [_threshold("x", result.config.alpha)],
    }
    return Exhibit(
        "The three methods",
        "Right of the dashed line, a method would say “used”. The verdict comes only from the one chosen beforehand: "
        f"{METHOD_NAMES[result.config.method]}.",
        chart(traces, "", "", height=130 + 44 * len(result.suspects), showlegend=True, **layout),
    )


def checks(found: list[Check]) -> Exhibit:
    traces = []
    styles = {"Passed": (GREEN, "circle"), "Failed": (RED, "x"), "Chance, under a seal": (GREY, "diamond")}
    for name, (colour, symbol) in styles.items():
        # The seal and the search for shared examples are no tests, so they are drawn at one end.
        rows = {
            row: float(check.passed) if check.p_value is None else check.p_value
            for row, check in enumerate(found)
            if name == ("Passed" if check.passed else "Failed" if check.withholds else "Chance, under a seal")
        }
        marker = {"color": colour, "symbol": symbol, "size": 13}
        x = [max(value, FLOOR) for value in rows.values()]
        traces.append(go.Scatter(x=x, y=list(rows), name=name, mode="markers", marker=marker, hoverinfo="name"))
    layout = {
        "xaxis": _p_axis("p-value (further right is a clearer difference)"),
        "yaxis": _rows([check.name for check in found]) | {"showgrid": True},
        "shapes": [_threshold("x", CHECK_LEVEL)],
    }
    return Exhibit(
        "Is the comparison fair?",
        "If anything but training sets the private examples apart, an honest model can look guilty. So these checks "
        "come first, and one failure withholds every verdict, unless a seal shows that the split is random.",
        chart(traces, "", "", height=110 + 28 * len(found), showlegend=True, **layout),
    )


def chances(result: ForecastResult) -> Exhibit:
    bars = go.Bar(
        x=[100 * prospect.chance for prospect in result.prospects],
        y=list(range(len(result.prospects))),
        orientation="h",
        text=[chance_text(prospect.chance) for prospect in result.prospects],
        marker={"color": [GREEN if prospect in result.likely else ORANGE for prospect in result.prospects]},
        hovertext=[prospect.description for prospect in result.prospects],
        hoverinfo="text",
    )
    layout = {
        "xaxis": {"range": [0, 100]},
        "yaxis": _rows([prospect.name for prospect in result.prospects]),
        "shapes": [_threshold("x", 100 * LIKELY)],
    }
    return Exhibit(
        "Could we prove it?",
        "For each way of copying the model, the chance that a test would call the copy “used”. Right of the dashed "
        "line, that is likely. The chances are estimated from how plainly the model itself shows its private data.",
        chart([bars], "Chance of proof (%)", "", height=110 + 34 * len(result.prospects), **layout),
    )


def sides(result: SplitResult) -> Exhibit:
    counts = np.array([result.private_counts, result.public_counts])
    shown = np.sort(np.argsort(-counts.sum(0), kind="stable")[:MOST_CLASSES])
    traces = [
        go.Bar(x=own[shown], y=list(range(len(shown))), orientation="h", name=side, marker={"color": colour})
        for (side, colour), own in zip(SIDES.items(), counts, strict=True)
    ]
    layout = {"yaxis": _rows([result.class_names[row] for row in shown]), "barmode": "stack", "showlegend": True}
    return Exhibit(
        "The two sides",
        "How the largest classes fell. Chance alone decided, so the sides are alike but not equal.",
        chart(traces, "Examples", "", height=130 + 26 * len(shown), **layout),
    )
