"""A check's charts, for the overview and the report."""

import io
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from PIL import Image

from core.checks.result import LISTED_FROM, PROBLEMS, CheckResult, percent
from dashboard.shared.charts import Exhibit, chart, label
from dashboard.shared.colours import BLUE, ORANGE
from dashboard.shared.gallery import Gallery, gallery

_COLUMNS, _SHOWN, _LINE = 4, 8, 44
_MOST_CLASSES, _MOST_PAIRS = 40, 10


def exhibits(result: CheckResult) -> Iterator[Exhibit]:
    yield from doubted_labels(result)
    yield problems_exhibit(result)
    if result.counts.wrong_listed:
        yield confusions_exhibit(result)
    yield from copied_images(result)
    yield from poor_images(result)
    if result.class_names:
        yield classes_exhibit(result)


def doubted_labels(result: CheckResult) -> Iterator[Exhibit]:
    ranking = result.ranking()[:_SHOWN]
    if result.pictures and len(ranking):
        captions = [
            [
                f"{result.class_of(result.labels[place])} → {result.class_of(result.suggested[place])}",
                percent(result.chance_wrong[place]),
            ]
            for place in ranking
        ]
        caption = "Under each: its name, the given class → the likeliest other, and the chance that the label is wrong."
        yield Exhibit("The labels most likely to be wrong", caption, _gallery(result, ranking, captions))


def copied_images(result: CheckResult) -> Iterator[Exhibit]:
    if copies := [place for same in result.copy_sets() for place in same[:2] if place in result.pictures][:_SHOWN]:
        captions = [["spare" if result.spare[place] else "to keep"] for place in copies]
        yield Exhibit("Copies", "The first few pairs.", _gallery(result, copies, captions))


def poor_images(result: CheckResult) -> Iterator[Exhibit]:
    if junk := [place for place in np.flatnonzero(result.junk).tolist() if place in result.pictures][:_SHOWN]:
        captions = [[", ".join(result.problems_of(place))] for place in junk]
        yield Exhibit("Images of little use", "The first few.", _gallery(result, junk, captions))


def problems_exhibit(result: CheckResult) -> Exhibit:
    kinds = [kind for kind in PROBLEMS if result.unit == "image" or kind in PROBLEMS[:3]]
    found = [int(result.problems[kind].sum()) for kind in kinds]
    texts = [
        f"{n:,}" if n or kind not in result.skipped else "cannot tell" for kind, n in zip(kinds, found, strict=True)
    ]
    caption = f"Of {len(result.names):,} {result.unit}s. Each of a set of copies counts, the one to keep too."
    return Exhibit("Problems found", caption, _bars(kinds, found, texts, f"{result.unit.capitalize()}s"))


def confusions_exhibit(result: CheckResult) -> Exhibit:
    listed = result.problems["wrong-label"]
    pairs, counts = np.unique([result.labels[listed], result.suggested[listed]], axis=1, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_PAIRS]
    names = [f"{result.class_names[given]} → {result.class_names[likely]}" for given, likely in pairs.T[order]]
    caption = (
        f"The given class → the suggested one, among labels with a chance of {LISTED_FROM:.0%} or more of being wrong. "
        "A pair that stands out needs a clearer rule for whoever labels."
    )
    return Exhibit("Which classes are confused", caption, _bars(names, counts[order], counts[order], "Listed labels"))


def classes_exhibit(result: CheckResult) -> Exhibit:
    sizes = np.bincount(result.labels[result.labels >= 0], minlength=len(result.class_names))
    order = np.argsort(sizes, kind="stable")[:_MOST_CLASSES]
    names = [result.class_names[number] for number in order]
    figure = _bars(names, sizes[order], sizes[order], f"{result.unit.capitalize()}s")
    figure.update_traces(marker_color=[ORANGE if name in result.rare_classes else BLUE for name in names])
    caption = "Orange classes are too rare to learn well." if result.rare_classes else "No class is rare."
    if len(sizes) > len(order):
        caption += f" These are the smallest {len(order)} of {len(sizes):,}."
    return Exhibit("The size of each class", caption, figure)


def _bars(names: Sequence[str], values: ArrayLike, texts: ArrayLike, unit: str) -> go.Figure:
    """By position, since long names are broken into lines and never cut."""
    lines = [textwrap.wrap(name, _LINE) for name in names]
    ticks = {"tickvals": list(range(len(names))), "ticktext": ["<br>".join(map(label, each)) for each in lines]}
    bars = go.Bar(x=values, text=texts, orientation="h", textposition="outside", cliponaxis=False, hoverinfo="skip")
    height = 70 + len(names) * (10 + 18 * max(map(len, lines)))
    figure = chart([bars], unit, "", height, margin_r=80, xaxis_rangemode="tozero", xaxis_showticklabels=False)
    return figure.update_yaxes(autorange="reversed", **ticks)


def _gallery(result: CheckResult, positions: Sequence[int] | np.ndarray, captions: list[list[str]]) -> Gallery:
    texts = ["\n".join([result.names[place], *caption]) for place, caption in zip(positions, captions, strict=True)]
    return gallery([image_at(result, place) for place in positions], texts, _COLUMNS, 170, exact=False)


def image_at(result: CheckResult, position: int) -> np.ndarray:
    """(3, H, W) bytes."""
    image = Image.open(io.BytesIO(result.pictures[int(position)].tobytes())).convert("RGB")
    return np.asarray(image).transpose(2, 0, 1)
