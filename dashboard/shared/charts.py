"""What all charts share. Users' text goes through `label` before Plotly sees it."""

import html
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import plotly.graph_objects as go

from dashboard.shared.colours import PALETTE
from dashboard.shared.gallery import Gallery, gallery, picture

__all__ = ["Exhibit", "Gallery", "chart", "gallery", "label", "picture", "tick_labels", "wrapped_label"]

_LONGEST_TICK = 28
"""Characters: about half the width of a chart on a phone."""
_LEGEND = {"orientation": "h", "xref": "container", "x": 0, "yref": "container", "y": 1, "yanchor": "top"}
"""Against the figure's edge, where it has the whole width and Plotly keeps room for it."""


@dataclass(frozen=True)
class Exhibit:
    """A figure with the words that explain it. Title and caption are plain text."""

    title: str
    caption: str
    figure: go.Figure | Gallery


def label(text: object) -> str:
    """Plotly reads some HTML in every label, and %{...} in templates."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def chart(traces: Sequence[Any], x: str, y: str, height: int = 320, **layout: Any) -> go.Figure:
    """A figure with named axes. The page or the report supplies fonts and background, for light or dark."""
    figure = go.Figure(
        list(traces),
        {
            "template": {},
            "colorway": PALETTE,
            "height": height,
            "font": {"size": 14},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": {**_LEGEND, "font": {"size": 13}},
            "xaxis": {"title": {"text": x}, "automargin": True, "tickfont": {"size": 13}},
            "yaxis": {"title": {"text": y}, "automargin": True, "tickfont": {"size": 13}},
        },
    )
    return figure.update_layout(**layout) if layout else figure


def tick_labels(names: Sequence[str]) -> list[str]:
    """Labels for an axis. Long names lose what all of them start with, then their middle, but never become alike."""
    words = [re.findall(r"[^\s_/-]*[\s_/-]+", name) for name in names]
    shared = takewhile(lambda place: len(set(place)) == 1, zip(*words, strict=False))
    is_long = len(set(names)) > 1 and max(map(len, names)) > _LONGEST_TICK
    start = sum(len(place[0]) for place in shared) if is_long else 0
    rests = [f"…{name[start:]}" if start > 1 else name for name in names]
    half = _LONGEST_TICK // 2
    short = [rest if len(rest) <= _LONGEST_TICK else f"{rest[:half]}…{rest[-half:]}" for rest in rests]
    return [label(name) for name in (short if len(set(short)) == len(set(names)) else rests)]


def wrapped_label(name: str) -> str:
    """For an axis or a legend with room for several lines."""
    return "<br>".join(map(label, textwrap.wrap(name, _LONGEST_TICK)))
