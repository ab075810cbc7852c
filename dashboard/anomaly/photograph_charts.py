"""Why a photograph was flagged: its errors laid over it, and the normal patches that come nearest to its worst."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter
from plotly.colors import hex_to_rgb

from core.anomaly.result import Explanation, Photograph
from dashboard.shared.charts import Exhibit, gallery
from dashboard.shared.colours import RED, YELLOW

_STRONGEST_TINT = 0.4
_OVERLAY_CAPTION = "Yellow marks what is unlike the normal photographs, and a line rings what passes the threshold."


def overlay_exhibit(item: Explanation, threshold: float) -> Exhibit:
    assert item.photograph
    pictures = [decoded(item.photograph.picture), overlay(item.photograph, threshold)]
    figure = gallery(pictures, ["The photograph", "Where it differs"], columns=2, row_height=250)
    return Exhibit(f"Why {item.name} stands out", f"It is {item.reason}. {_OVERLAY_CAPTION}", figure)


def overlays_exhibit(items: Sequence[Explanation], threshold: float, title: str) -> Exhibit:
    pictures = [overlay(item.photograph, threshold, 224) for item in items if item.photograph]
    return Exhibit(title, _OVERLAY_CAPTION, gallery(pictures, [item.name for item in items], 6, 170, exact=False))


def closeups_exhibit(item: Explanation) -> Exhibit:
    assert item.photograph
    captions = ["This photograph", *(f"Normal: {name}" for name in item.photograph.lookalikes)]
    figure = gallery(list(map(decoded, item.photograph.closeups)), captions, columns=4, row_height=140)
    caption = "If these look alike to you, the flag is a false alarm: add such photographs to the normal ones."
    return Exhibit("Its strangest spot, beside the nearest normal ones", caption, figure)


def overlay(photograph: Photograph, threshold: float, longest: int | None = None) -> np.ndarray:
    """(3, H, W) uint8. The tint starts at half the threshold, so that it means the same on every photograph."""
    pixels = decoded(photograph.picture, longest).transpose(1, 2, 0).astype(np.float32)
    grid = Image.fromarray(photograph.errors.astype(np.float32))
    errors = np.asarray(grid.resize(pixels.shape[1::-1], Image.Resampling.BICUBIC))
    tint = _STRONGEST_TINT * np.clip(2 * errors / max(threshold, 1e-12) - 1, 0, 1)[..., None]
    pixels += tint * (np.array(hex_to_rgb(YELLOW)) - pixels)
    is_above = errors > threshold
    widened = np.asarray(Image.fromarray(is_above.astype(np.uint8)).filter(ImageFilter.MaxFilter(5))) > 0
    pixels[widened & ~is_above] = hex_to_rgb(RED)
    return pixels.round().astype(np.uint8).transpose(2, 0, 1)


def decoded(jpeg: np.ndarray, longest: int | None = None) -> np.ndarray:
    """(3, H, W) uint8."""
    picture = Image.open(io.BytesIO(jpeg.tobytes()), formats=["JPEG"])
    if longest:
        picture.thumbnail((longest, longest))
    return np.asarray(picture.convert("RGB")).transpose(2, 0, 1)
