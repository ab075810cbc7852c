"""The one way in for data, from a file, a folder, a name or memory. Readers are imported when they are needed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from core.base.errors import InputError
from core.base.files import locate
from core.data import entries, limits, named
from core.data.arrays.array_set import ArraySet, framed, rows_as
from core.data.arrays.files import Stored, holds_arrays, is_idx, list_arrays
from core.data.dataset import Dataset
from core.data.entries import Entry
from core.data.images.image_set import ImageSet
from core.data.images.layout import find_examples
from core.data.images.pixels import Frame
from core.data.options import AS_FOUND, DataOptions, Kind, Part
from core.data.parts import choose_part
from core.data.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from core.data.tables.grid import Cells

Source: TypeAlias = "str | Path | Dataset | Table | np.ndarray | torch.Tensor | pd.DataFrame | Iterable"
"""A path, `sample:NAME` or a named set; or examples in memory: `x`, `(x, y)`, a dict with the keys of an .npz,
or a PyTorch Dataset or DataLoader."""


@dataclass(frozen=True)
class _TableSet:
    name: str
    parts: "dict[str, Entry | pd.DataFrame]"


def load_data(
    source: Source,
    options: DataOptions = AS_FOUND,
    *,
    part: Part | None = None,
    shape: tuple[int, ...] | None = None,
    crop: float | None = None,
    max_side: int | None = None,
    limit: int | None = None,
) -> Dataset:
    """Read images, or a table's numbers, with any labels, masks and groups.

    part: which to prefer of a source's train and test parts. `options.part` overrules it.
    shape: the (C, H, W) or (D,) that a model takes. For (D,), images stay images, of D values each.
    crop: when resizing, keep this share of the shorter side around the centre, instead of stretching.
    max_side: without a `shape`, shrink images whose longer side is more than this.
    limit: read the first so many examples, or evenly spaced ones if they are in order of class.
    """
    found = _find(source)
    frame = _frame(shape, crop, max_side, options)
    if isinstance(found, ImageSet):
        return found.dataset(options, options.part or part, frame, limit)
    if isinstance(found, ArraySet | Dataset):
        data = found if isinstance(found, Dataset) else found.dataset(options, options.part or part)
        if data.is_images:
            return framed(data.limited(limit), frame)
        if not options.chosen_kinds() and np.isfinite(data.x).all():
            return rows_as(data.limited(limit), shape, options)
    return rows_as(_table(found, options, part, None).to_dataset(limit), shape, options)


def load_table(
    source: Source, options: DataOptions = AS_FOUND, *, part: Part | None = None, kinds: dict[str, Kind] | None = None
) -> Table:
    """Read a table with all its rows. Give another table's `kinds` to have columns of the same name read alike."""
    found = _find(source)
    if not _is_table(found):
        raise InputError(f"{found.name} holds images, and a table is needed here.")
    return _table(found, options, part, kinds)


def is_table(source: Source) -> bool:
    return _is_table(_find(source))


def column_names(source: str | Path, options: DataOptions = AS_FOUND) -> list[str]:
    """The names in a table's header, which can be had even while some of its cells are ambiguous."""
    return _cells(_find(source), options, None).columns


def has_parts(source: Source, options: DataOptions = AS_FOUND) -> bool:
    """Whether asking for the train part and for the test part gives different examples."""
    found = _find(source)
    return options.part is None and not isinstance(found, Dataset | Table) and len(found.parts) > 1


_Found: TypeAlias = Dataset | Table | ArraySet | ImageSet | _TableSet


def _is_table(found: _Found) -> bool:
    if isinstance(found, Dataset):
        return not found.is_images
    return found.is_table if isinstance(found, ArraySet) else not isinstance(found, ImageSet)


def _frame(shape: tuple[int, ...] | None, crop: float | None, max_side: int | None, options: DataOptions) -> Frame:
    if shape is None:
        return Frame((options.image_size,) * 2 if options.image_size else None, crop=crop, max_side=max_side)
    return Frame(values=shape[0]) if len(shape) == 1 else Frame((shape[2], shape[1]), shape[0], crop)


def _table(found: _Found, options: DataOptions, part: Part | None, kinds: dict[str, Kind] | None) -> Table:
    from core.data.tables.build import make_table

    return found if isinstance(found, Table) else make_table(_cells(found, options, part), options, kinds)


def _cells(found: _Found, options: DataOptions, wanted: Part | None) -> "Cells":
    from core.data.tables import build, sheets

    if isinstance(found, Dataset):
        cells = sheets.from_array(found.name, found.x, found.y, found.columns, list(found.notes))
        return replace(cells, class_names=found.class_names)
    assert isinstance(found, ArraySet | _TableSet)
    part, notes = choose_part(found.name, found.parts, options.part or wanted)
    if isinstance(found, ArraySet):
        x = found.examples(part)
        y, class_names = found.labels(part, len(x)) or (None, ())
        given = found.names("class_names")
        y = y if y is None or class_names == given else np.array(class_names)[y]
        return replace(sheets.from_array(found.name, x, y, found.names("columns"), notes), class_names=given)
    file = found.parts[part]
    cells = build.read_cells(file, options) if isinstance(file, Entry) else sheets.from_frame(file)
    return replace(cells, notes=notes + cells.notes)


def _find(source: Source) -> _Found:
    """What a source holds, found without decoding it."""
    if isinstance(source, Dataset | Table):
        return source
    if isinstance(source, str) and (name := named.known_name(source)) and not Path(source).exists():
        return _in_files(named.fetch(name))
    return _in_files(locate(source)) if isinstance(source, str | Path) else _in_memory(source)


def _in_memory(source: Any) -> _Found:
    if isinstance(source, tuple) and len(source) == 2:
        x, y = source
        if hasattr(x, "columns") and y is not None:
            if len(x) != len(y):
                raise InputError(f"There are {limits.count(len(x), 'row')} but {limits.count(len(y), 'label')}.")
            return _TableSet("table", {"": x.assign(label=_as_array(y))})
        return _in_memory(x if y is None else {"x": x, "y": y})
    if hasattr(source, "columns"):
        return _TableSet("table", {"": source})
    if any(kind.__module__.startswith("torch.utils.data") for kind in type(source).__mro__):
        return _in_memory(_collected(source))
    arrays = source if isinstance(source, Mapping) else {"x": source}
    return ArraySet.sort_out("data", {key: Stored.of(_as_array(array)) for key, array in arrays.items()})


def _collected(source: Any) -> dict[str, np.ndarray]:
    """The examples of a PyTorch Dataset or DataLoader, whose items are `x` or `(x, y)`."""
    batched = hasattr(source, "batch_size")
    items = source if hasattr(source, "__iter__") else (source[position] for position in range(len(source)))
    rows = [[_as_array(part) for part in (item if isinstance(item, tuple | list) else [item])] for item in items]
    join = np.concatenate if batched else _as_array
    return {role: join(parts) for role, parts in zip("xy", zip(*rows, strict=True), strict=False)}


def _as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() else values).numpy()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError("The examples are not all of one shape.") from error


def _in_files(path: Path) -> _Found:
    name = re.sub(r"(\.[a-z]\w{1,6})?(\.gz)?$", "", path.name, flags=re.IGNORECASE) if path.is_file() else path.name
    name = name or path.resolve().name
    files = entries.list_entries(path) + _companions(path)
    arrays = [file for file in files if holds_arrays(file)]
    tables = [file for file in files if file.suffix in entries.TABLES]
    examples, notes = find_examples(files)
    others = arrays + [file for file in tables if file.suffix != ".txt"]
    # A few unlabelled pictures beside a table may be the data, or only its charts.
    if others and 0 < len(examples) < 10 and not any(example.label or example.mask for example in examples):
        raise InputError(f"{name} holds both {others[0].name} and images. Give one or the other.")
    if examples:
        return ImageSet(name, examples, notes if path.suffix != ".json" else [])
    if arrays:
        return ArraySet.sort_out(name, list_arrays(arrays))
    if tables:
        return _TableSet(name, _table_parts(name, [file for file in tables if file.suffix != ".txt"] or tables))
    raise InputError(
        f"{path.name} holds no data that netassay reads. Give images (PNG, JPEG, TIFF, BMP, WebP), LabelMe JSON, "
        "arrays (.npz, .npy, .mat, IDX), a table (CSV, TSV, Excel, Parquet, ARFF), or a folder or zip of these."
    )


def _companions(path: Path) -> list[Entry]:
    """The files next to a single one that belong with it: an IDX file's labels, or an annotation's image."""
    if path.is_file() and is_idx(path.name):
        labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
        return entries.list_entries(labels) if labels != path and labels.exists() else []
    if path.is_file() and path.suffix == ".json":
        from core.data.images.labelme import read_annotation

        annotation = read_annotation(entries.list_entries(path)[0])
        stems = (path.stem.lower(), entries.stem_of(annotation.imagePath or "").lower()) if annotation else ()
        images = [file for file in path.parent.iterdir() if file.suffix.lower() in entries.IMAGES]
        return [entries.list_entries(file)[0] for file in sorted(images) if file.stem.lower() in stems]
    return []


def _table_parts(name: str, tables: list[Entry]) -> "dict[str, Entry | pd.DataFrame]":
    if len(tables) == 1:
        return {"": tables[0]}
    parts = {part: [file for file in tables if part in file.name.lower()] for part in ("train", "test")}
    if len(tables) == 2 and all(len(files) == 1 for files in parts.values()) and parts["train"] != parts["test"]:
        return {part: files[0] for part, files in parts.items()}
    listed = limits.some([file.name for file in tables])
    raise InputError(f"{name} holds several tables: {listed}. Give one, or two with train and test in their names.")
