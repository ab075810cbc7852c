"""What all charts share. Users' text goes through `label` before Plotly sees it."""

import base64
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from core.data.images.levels import as_bytes
from dashboard.shared.colours import PALETTE


@dataclass(frozen=True)
class Exhibit:
    """A figure with the words that explain it. Title and caption are plain text."""

    title: str
    caption: str
    figure: go.Figure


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
            "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "x": 0, "font": {"size": 13}},
            "xaxis": {"title": {"text": x}, "automargin": True, "tickfont": {"size": 13}},
            "yaxis": {"title": {"text": y}, "automargin": True, "tickfont": {"size": 13}},
        },
    )
    return figure.update_layout(**layout) if layout else figure


def picture(image: np.ndarray, at_least: int = 224) -> str:
    """A PNG data address for an image (C, H, W), uint8 or in [0, 1], enlarged without blurring its pixels."""
    pixels = as_bytes(image)
    shown = Image.fromarray(pixels[:3].transpose(1, 2, 0) if len(pixels) >= 3 else pixels[0])
    scale = max(1, at_least // max(shown.size))
    stream = io.BytesIO()
    shown.resize((shown.width * scale, shown.height * scale), Image.Resampling.NEAREST).save(stream, "png")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def gallery(images: Sequence[np.ndarray], captions: Sequence[str], columns: int, row_height: int = 200) -> go.Figure:
    """Images (C, H, W) in a grid. Captions are plain text, and may have a second line."""
    rows = max(1, -(-len(images) // columns))
    height = rows * row_height
    room = (8 + 18 * max((caption.count("\n") + 1 for caption in captions if caption), default=0)) / height
    pictures, labels = [], []
    for index, (image, caption) in enumerate(zip(images, captions, strict=True)):
        row, column = divmod(index, columns)
        place = {"xref": "paper", "yref": "paper", "x": (column + 0.5) / columns, "xanchor": "center"}
        place["y"] = 1 - (row + 1) / rows + room
        size = {"sizex": 0.94 / columns, "sizey": 1 / rows - room}
        pictures.append({**place, **size, "yanchor": "bottom", "source": picture(image, row_height)})
        labels.append({**place, "yanchor": "top", "showarrow": False, "text": label(caption).replace("\n", "<br>")})
    hidden = {"visible": False, "fixedrange": True}
    margin = {"l": 0, "r": 0, "t": 0, "b": 0}
    return chart(
        [], "", "", height=height, images=pictures, annotations=labels, xaxis=hidden, yaxis=hidden, margin=margin
    )
