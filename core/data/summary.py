"""How a source was read, in a form that the terminal and the pages both show."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from core.data import limits
from core.data.dataset import Dataset
from core.data.image_sources import image_shape
from core.data.images import pixels
from core.data.images.masks import IGNORE
from core.data.images.raw import framed
from core.data.needs import ANYTHING, Needs
from core.data.options import AS_FOUND, DataOptions
from core.data.parts import choose_part
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Source, find, is_table, parts_of
from core.data.tables.table import FEATURE_KINDS, Column, Table, left_out
from core.data.together import Input, look_into, read_items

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


def summarise(
    inputs: Sequence[Input], needs: Needs = ANYTHING, reading: Reading = UNSETTLED, quick: bool = False
) -> list[Summary]:
    """How a run with these `needs` reads its sources. `quick` is for a preview: it decodes only what is shown."""
    inputs = look_into(inputs)
    first = inputs[0]
    if quick and not is_table(first.source):
        if not reading.image_shape:
            needs = replace(needs, shape=image_shape(find(first.source), first.options, first.part, needs, first.limit))
        inputs = [replace(one, limit=_SHOWN) for one in inputs]
    return [
        _of_table(items, needs) if isinstance(items, Table) else _of_images(items, needs, quick)
        for items in read_items(inputs, needs, reading)
    ]


def column_names(source: Source, options: DataOptions = AS_FOUND, reading: Reading = UNSETTLED) -> list[str]:
    """The names in a table's header, which can be had even while some of its cells are ambiguous."""
    from core.data.table_sources import table_source

    found = find(source, options)
    part = choose_part(found.name, parts_of(found), None, options.part)
    return table_source(found, options, part, reading).cells.columns


def _of_table(table: Table, needs: Needs) -> Summary:
    rows = [_describe(column, needs) for column in table.columns]
    features = sum(not needs.why_unused(column) for column in table.features)
    label = "no labels" if table.label is None else f"labels in “{table.label.name}”"
    return Summary(
        f"{limits.count(len(table), 'row')}, with {limits.count(features, 'feature')} and {label}.",
        len(table),
        table.notes,
        rows,
        cells=table.rows(range(min(_SHOWN, len(table)))).astype("string").fillna("").to_dict("list"),
    )


def _of_images(data: Dataset, needs: Needs, quick: bool) -> Summary:
    length = data.source_length or len(data)
    colour = {1: "grey", 3: "colour"}.get(data.shape[0], f"{data.shape[0]}-channel")
    extras = [
        name for name, has in (("labels", data.y), ("masks", data.masks), ("groups", data.groups)) if has is not None
    ]
    images, notes = limits.count(length, f"{colour} image"), data.notes
    size = f" of {pixels.describe((data.shape[2], data.shape[1]))}"
    if needs.sized_by_model:
        size, notes = " at the model's size", tuple(note for note in notes if not pixels.is_resizing_note(note))
    return Summary(
        f"{images}{size}, with {' and '.join(', '.join(extras).rsplit(', ', 1)) or 'no labels'}.",
        length,
        notes,
        [] if quick else _classes(data),
        framed(data.limited(_SHOWN), pixels.Frame(max_side=_THUMBNAIL_SIDE)),
        data.shape,
    )


def _describe(column: Column, needs: Needs) -> dict[str, Any]:
    if column.kind in FEATURE_KINDS and (why := needs.why_unused(column)):
        column = left_out(column.name, "ignored", why)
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
