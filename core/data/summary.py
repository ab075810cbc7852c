"""How a source was read, in a form that the terminal and the pages both show."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from core.data import limits
from core.data.arrays.array_set import framed
from core.data.dataset import Dataset
from core.data.images import pixels
from core.data.images.masks import IGNORE
from core.data.load import Source, is_table, load_data, load_table
from core.data.options import DataOptions, Part
from core.data.tables.table import Column

_SHOWN = 8
_THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class Summary:
    sentence: str
    length: int
    notes: tuple[str, ...]
    rows: list[dict[str, Any]] = field(default_factory=list)
    """One for each column of a table, or for each class of images."""
    images: Dataset | None = None
    """A few of the images, made small."""
    shape: tuple[int, ...] = ()
    cells: dict[str, list[str]] = field(default_factory=dict)
    """The first rows of a table, by column."""


def summarise(source: Source, options: DataOptions, part: Part | None = None, quick: bool = False) -> Summary:
    """`quick` is for a preview: it decodes only the images that are shown, and lets `options` name absent columns."""
    if is_table(source):
        table = load_table(source, options, part=part, kinds={} if quick else None)
        label = "no labels" if table.label is None else f"labels in “{table.label.name}”"
        return Summary(
            f"{limits.count(len(table), 'row')}, with {limits.count(len(table.features), 'feature')} and {label}.",
            len(table),
            table.notes,
            [_describe(column) for column in table.columns],
            cells=table.rows(range(min(_SHOWN, len(table)))).astype("string").fillna("").to_dict("list"),
        )
    data = load_data(source, options, part=part, limit=_SHOWN if quick else None)
    length = data.source_length or len(data)
    colour = {1: "grey", 3: "colour"}.get(data.shape[0], f"{data.shape[0]}-channel")
    extras = [
        name for name, has in (("labels", data.y), ("masks", data.masks), ("groups", data.groups)) if has is not None
    ]
    return Summary(
        f"{limits.count(length, f'{colour} image')} of {pixels.describe((data.shape[2], data.shape[1]))}, "
        f"with {' and '.join(', '.join(extras).rsplit(', ', 1)) or 'no labels'}.",
        length,
        data.notes,
        [] if quick else _classes(data),
        framed(data.limited(_SHOWN), pixels.Frame(max_side=_THUMBNAIL_SIDE)),
        data.shape,
    )


def _describe(column: Column) -> dict[str, Any]:
    missing = column.missing if len(column.values) else None
    return {"column": column.name, "kind": column.kind, "read as": column.reading, "missing": missing}


def _classes(data: Dataset) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for number, images in zip(*np.unique(data.y, return_counts=True), strict=True) if data.y is not None else ():
        rows.append({"class": int(number), "name": _name(data.class_names, number), "images": int(images)})
    if data.masks is not None:
        counts = np.sum([np.bincount(mask.ravel(), minlength=256) for mask in data.masks], axis=0)
        for number in np.flatnonzero(counts[:IGNORE]).tolist():
            share = round(100 * counts[number] / data.masks.size, 2)
            rows.append({"mask value": int(number), "name": _name(data.mask_names, number), "% of pixels": share})
    return rows


def _name(names: tuple[str, ...], number: int) -> str:
    return names[number] if number < len(names) else ""
