"""Pictures in a grid. It is HTML and no chart, so that captions wrap, whatever the names and the screen."""

import base64
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from core.data.images.levels import as_bytes

_CAPTION_LINE = 18
"""Pixels."""


@dataclass(frozen=True)
class Gallery:
    html: str
    """It carries its own styles, so the page and the report show it alike."""


def picture(image: np.ndarray, at_least: int = 224, *, exact: bool = True) -> str:
    """A data address for an image (C, H, W), uint8 or in [0, 1], enlarged without blurring its pixels.

    A photograph that need not be `exact` goes as a JPEG, which is several times smaller and quicker.
    """
    pixels = as_bytes(image)
    shown = Image.fromarray(pixels[:3].transpose(1, 2, 0) if len(pixels) >= 3 else pixels[0])
    scale = max(1, at_least // max(shown.size))
    stream = io.BytesIO()
    kind = "png" if exact or scale > 1 else "jpeg"
    shown.resize((shown.width * scale, shown.height * scale), Image.Resampling.NEAREST).save(stream, kind, quality=90)
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"


def gallery(
    images: Sequence[np.ndarray], captions: Sequence[str], columns: int, row_height: int = 200, *, exact: bool = True
) -> Gallery:
    """Images (C, H, W) in a grid that keeps its columns, and scrolls if they do not fit.

    Captions are plain text, and may have several lines. A row is about `row_height` pixels high.
    """
    lines = max((caption.count("\n") + 1 for caption in captions if caption), default=0)
    height = row_height - _CAPTION_LINE * lines - 8
    cells = "".join(
        f'<div><img src="{picture(image, height, exact=exact)}" alt="" '
        f'style="display:block;width:100%;max-height:{height}px;object-fit:contain">{_wrapping(caption)}</div>'
        for image, caption in zip(images, captions, strict=True)
    )
    grid = f"display:grid;grid-template-columns:repeat({columns},minmax(68px,1fr));gap:8px 6px;overflow-x:auto"
    text = f"text-align:center;font-size:13px;line-height:{_CAPTION_LINE}px;overflow-wrap:anywhere"
    return Gallery(f'<div class="gallery" style="{grid};{text}">{cells}</div>')


def _wrapping(caption: str) -> str:
    """Names of classes and files are often words joined by underscores and slashes."""
    return html.escape(caption).replace("\n", "<br>").replace("_", "_<wbr>").replace("/", "/<wbr>")
