"""Why one row or image was flagged, and what the memory holds."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb, sequential

from core.anomaly.result import AnomalyResult, Explanation
from dashboard.anomaly.photograph_charts import overlays_exhibit
from dashboard.shared.charts import Exhibit, Gallery, chart, gallery, label, tick_labels
from dashboard.shared.colours import RED

_HEAT = np.array([hex_to_rgb(colour) for colour in sequential.Cividis])


def causes_exhibit(item: Explanation) -> Exhibit:
    bars = go.Bar(
        x=[cause.share for cause in item.causes],
        y=list(range(len(item.causes))),
        orientation="h",
        marker_color=RED,
        text=[label(f"{cause.actual:.24}, expected {cause.expected:.24}") for cause in item.causes],
        textposition="auto",
        hovertemplate="%{x:.0%}<extra></extra>",
    )
    names = tick_labels([cause.column for cause in item.causes])
    figure = chart(
        [bars],
        "Share of the row's score",
        "Column",
        height=230,
        xaxis={"tickformat": ".0%", "range": [0, 1]},
        yaxis={"autorange": "reversed", "tickvals": bars.y, "ticktext": names},
    )
    caption = "Expected is what the most similar normal rows hold. Where two columns disagree, either may be at fault."
    return Exhibit(f"Why {item.name} stands out", caption, figure)


def flagged_exhibit(result: AnomalyResult) -> Exhibit:
    """Spread evenly over the flagged images, since the very highest are often all of one kind."""
    flagged = result.explanations[: len(result.flagged)]
    pool = flagged or result.explanations[:12]
    shown = [pool[place] for place in np.unique(np.linspace(0, len(pool) - 1, 12).astype(int))]
    title = "Some of the flagged images" if flagged else "The highest scores, none of them flagged"
    if result.encoder:
        return overlays_exhibit(shown, result.threshold, title)
    captions = [item.label if result.labels is not None else item.name for item in shown]
    figure = gallery([_pictures(item)[0] for item in shown], captions, columns=6, row_height=110, exact=False)
    return Exhibit(title, "From the highest score down. The model was never shown an example of a fault.", figure)


def rebuilt_exhibit(items: Sequence[Explanation]) -> Exhibit:
    """One image in a row of three pictures, or several in columns."""
    names = ("Input", "Rebuilt", "Error")
    triples = [(*_pictures(item), _heat_map(item)) for item in items]
    pictures = [triple[kind] for kind in range(3) for triple in triples]
    captions = [name for name in names for _ in items]
    caption = "The model can only rebuild what is normal. The error map is yellow where the image differs most."
    if len(items) == 1:
        caption = f"It is {items[0].reason}. {caption}" if items[0].reason else caption
        return Exhibit(
            f"Why {items[0].name} stands out", caption, gallery(pictures, captions, columns=3, row_height=180)
        )
    return Exhibit(
        "The highest scores, rebuilt", caption, gallery(pictures, captions, columns=len(items), row_height=130)
    )


def recalled_figure(result: AnomalyResult, item: Explanation) -> Gallery:
    assert result.slot_pictures is not None
    pictures = [result.slot_pictures[used.slot] for used in item.slots]
    return gallery(pictures, [f"Slot {used.slot}: {used.weight:.0%}" for used in item.slots], columns=3, row_height=120)


def slots_exhibit(result: AnomalyResult) -> Exhibit:
    """As one sheet, which draws far faster than a hundred pictures."""
    assert result.slot_pictures is not None
    shown, columns = result.slot_pictures[:128], min(len(result.slot_pictures), 22)
    padded = np.pad(shown, ((0, -len(shown) % columns), (0, 0), (1, 1), (1, 1)), constant_values=128)
    grid = padded.reshape(-1, columns, *padded.shape[1:])
    sheet = grid.transpose(2, 0, 3, 1, 4).reshape(shown.shape[1], len(grid) * padded.shape[2], -1)
    caption = (
        f"{len(shown)} of {len(result.slot_pictures)} memory slots, each decoded alone. Every image is rebuilt from "
        "a blend of these; a large one, patch by patch."
    )
    return Exhibit("What the memory holds", caption, gallery([sheet], [""], columns=1, row_height=50 * len(grid)))


def _pictures(item: Explanation) -> np.ndarray:
    assert item.pictures is not None
    return item.pictures


def _heat_map(item: Explanation) -> np.ndarray:
    assert item.error_map is not None
    stops = np.linspace(0, 255, len(_HEAT))
    return np.stack([np.interp(item.error_map, stops, channel) for channel in _HEAT.T]).astype(np.uint8)
