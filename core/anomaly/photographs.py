"""The evidence for a photograph: itself, its patches' errors, and the normal patches most like its worst one."""

import io

import numpy as np
import torch
from PIL import Image

from core.anomaly.detector import Detector
from core.anomaly.patch_features import size_of_area
from core.anomaly.result import Explanation, Photograph
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes

_LOOKALIKES = 3
_MOST_SEARCHED = 200
_SHOWN_PIXELS = 448**2
_CLOSEUP_SHARE = 0.25
"""A close-up's side, as a share of the side of a square as large as the photograph."""
_CLOSEUP_SIDE = 112


def with_photographs(
    explanations: list[Explanation], detector: Detector, images: Dataset, normal: Dataset, normal_rows: np.ndarray
) -> list[Explanation]:
    """Close-ups of normal patches come from these rows of `normal`. The detector itself holds no pictures."""
    assert detector.features
    if not explanations:
        return []
    rows = np.array([item.position for item in explanations], int)
    errors = [found.errors[0].cpu().numpy() for found in detector.inspect(images, rows)]
    worst = [np.unravel_index(grid.argmax(), grid.shape) for grid in errors]
    queries = [grid[place].flatten() for grid, place in zip(detector.features.grids(images, rows), worst, strict=True)]
    searched = normal_rows[:: len(normal_rows) // _MOST_SEARCHED + 1]
    likeness, centres = _nearest_patches(detector, np.array(queries), normal, searched)
    shown = []
    for index, item in enumerate(explanations):
        picture = _picture(images, item.position)
        others = np.flatnonzero((searched != item.position) | (normal is not images))
        nearest = others[np.argsort(-likeness[index, others])[:_LOOKALIKES]]
        closeups = [_closeup(picture, _centre(worst[index], errors[index].shape))]
        closeups += [_closeup(_picture(normal, searched[other]), centres[index, other]) for other in nearest]
        photograph = Photograph(
            picture=_as_jpeg(picture),
            errors=errors[index].clip(max=np.finfo(np.float16).max).astype(np.float16),
            closeups=list(map(_as_jpeg, closeups)),
            lookalikes=[normal.name_of(searched[other]) for other in nearest],
        )
        shown.append(item.model_copy(update={"photograph": photograph}))
    return shown


def _nearest_patches(
    detector: Detector, queries: np.ndarray, normal: Dataset, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For Q patches and n photographs: the likeness to each one's nearest patch (Q, n), and its centre (Q, n, 2)."""
    assert detector.features
    likeness, centres = np.empty((len(queries), len(rows))), np.empty((len(queries), len(rows), 2))
    wanted = torch.tensor(queries).float()
    for index, grid in enumerate(detector.features.grids(normal, rows)):
        cosines, places = (wanted @ torch.tensor(grid).flatten(2).flatten(0, 1).float().T).max(1)
        likeness[:, index] = cosines.numpy()
        centres[:, index] = _centre(np.unravel_index(places.numpy(), grid.shape[:2]), grid.shape[:2])
    return likeness, centres


def _centre(place: tuple, grid: tuple[int, ...]) -> np.ndarray:
    """Of the patch at a row and a column, as shares of the picture's height and width."""
    return (np.stack(place, -1) + 0.5) / grid


def _picture(images: Dataset, row: int) -> Image.Image:
    planes = as_bytes(images.x[row])
    picture = Image.fromarray(planes.transpose(1, 2, 0) if len(planes) == 3 else planes[0])
    width, height = images.own_size(row)
    return picture.resize(size_of_area((width, height), min(width * height, _SHOWN_PIXELS)))


def _closeup(picture: Image.Image, centre: np.ndarray) -> Image.Image:
    size = np.array(picture.size)
    side = min(_CLOSEUP_SHARE * size.prod() ** 0.5, *size)
    corner = np.clip(centre[::-1] * size - side / 2, 0, size - side)
    return picture.resize((_CLOSEUP_SIDE,) * 2, box=(*corner, *np.minimum(corner + side, size)))


def _as_jpeg(picture: Image.Image) -> np.ndarray:
    stream = io.BytesIO()
    picture.save(stream, "jpeg", quality=85)
    return np.frombuffer(stream.getvalue(), np.uint8)
