"""The pictures and cells that a result keeps, so that it can be reviewed without its data."""

import io

import numpy as np
from PIL import Image

from core.checks.examples import Examples
from core.checks.result import CheckResult
from core.data.images.levels import as_bytes
from core.models.pretrained.names import LARGEST_THUMBNAIL

_MOST_A_KIND = 600
"""Of labels, of junk and of copies. Photographs then take at most about 20 MB."""
_MOST_CELLS, _LONGEST_CELL = 12, 60


def with_examples(result: CheckResult, examples: Examples) -> CheckResult:
    copies = np.concatenate([np.zeros(0, np.int64), *result.copy_sets()])
    kinds = result.ranking(), np.flatnonzero(result.junk), copies
    positions = np.unique(np.concatenate([kind[:_MOST_A_KIND] for kind in kinds]))
    positions = positions[~result.problems["unreadable"][positions]]
    if examples.tables:
        return result.model_copy(update={"cells": _cells(examples, positions)})
    return result.model_copy(update={"pictures": {place: _picture(examples, place) for place in positions.tolist()}})


def _picture(examples: Examples, position: int) -> np.ndarray:
    """In the proportions of its own file, which the reader has stretched to those of the set."""
    assert examples.images is not None
    pixels = as_bytes(examples.images.x[position])
    image = Image.fromarray(pixels[:3].transpose(1, 2, 0) if len(pixels) >= 3 else pixels[0])
    if examples.sizes is not None:
        size = examples.sizes[position] * min(1, max(image.size) / examples.sizes[position].max())
        image = image.resize((max(1, round(size[0])), max(1, round(size[1]))))
    file = io.BytesIO()
    image.save(file, "JPEG" if max(image.size) > LARGEST_THUMBNAIL else "PNG", quality=88)
    return np.frombuffer(file.getvalue(), np.uint8)


def _cells(examples: Examples, positions: np.ndarray) -> dict[int, dict[str, str]]:
    cells, start = {}, 0
    for table in examples.tables:
        own = positions[(positions >= start) & (positions < start + len(table))]
        places = [place for place, column in enumerate(table.columns) if column.kind != "label"][:_MOST_CELLS]
        rows = table.rows(own - start).iloc[:, places].astype("string").fillna("").to_dict("records")
        for position, row in zip(own.tolist(), rows, strict=False):
            cells[position] = {str(heading): cell[:_LONGEST_CELL] for heading, cell in row.items()}
        start += len(table)
    return cells
