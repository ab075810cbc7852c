"""What a source holds, found without decoding it. Readers are imported when they are needed."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from core.base.errors import InputError
from core.base.files import locate
from core.base.source_names import file_name
from core.data import corrections, entries, limits, named
from core.data.arrays.array_set import ArraySet
from core.data.arrays.files import Stored, holds_arrays, is_idx, list_arrays
from core.data.corrections import CorrectedIndex
from core.data.dataset import Dataset
from core.data.entries import Entry
from core.data.images.image_set import ImageSet
from core.data.images.layout import find_examples
from core.data.images.names import PARTS, words_of
from core.data.images.pages import with_pages
from core.data.options import AS_FOUND, DataOptions
from core.data.parts import IN_ORDER
from core.data.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd
    import torch


@dataclass(frozen=True)
class TableSet:
    name: str
    files: "dict[str, Entry | pd.DataFrame]"
    """By part."""
    index: CorrectedIndex | None = None
    stamp: Callable[[], str] = str
    """Gives a digest of the files."""

    @property
    def parts(self) -> list[str]:
        return [part for part in IN_ORDER if part in self.files]

    def corrected(self, index: CorrectedIndex) -> "TableSet":
        if absent := [part for part in index.numbered if part not in self.files]:
            raise index.unknown(f"the part {absent[0] or 'without a name'}")
        return replace(self, files={part: self.files[part] for part in index.numbered}, index=index)


Found: TypeAlias = Dataset | Table | ArraySet | ImageSet | TableSet
"""A source that has been looked into. It keeps what it reads, so a run that holds on to it reads each file once."""
Source: TypeAlias = "str | Path | Found | np.ndarray | torch.Tensor | pd.DataFrame | Iterable"
"""A path, `sample:NAME` or a named set; or examples in memory: `x`, `(x, y)`, a dict with the keys of an .npz,
or a PyTorch Dataset or DataLoader."""

_FEWEST_IMAGES = 10
"""Fewer unlabelled pictures beside a table may be the data, or only its charts."""


def find(source: Source, options: DataOptions = AS_FOUND) -> Found:
    if isinstance(source, Found):
        return source
    return _in_files(_path_of(source), options) if isinstance(source, str | Path) else _in_memory(source)


def _path_of(source: str | Path) -> Path:
    if isinstance(source, str) and (name := named.known_name(source)) and not Path(source).exists():
        return named.fetch(name)
    return locate(source)


def is_table(source: Source, options: DataOptions = AS_FOUND) -> bool:
    found = find(source, options)
    if isinstance(found, Dataset):
        return not found.is_images
    return found.is_table if isinstance(found, ArraySet) else not isinstance(found, ImageSet)


def parts_of(found: Found) -> list[str]:
    return [""] if isinstance(found, Dataset | Table) else found.parts


def has_parts(source: Source, options: DataOptions = AS_FOUND) -> bool:
    """Whether asking for the train part and for the test part gives different examples."""
    return options.part is None and len(parts_of(find(source, options))) > 1


def _in_memory(source: Any) -> Found:
    if isinstance(source, tuple) and len(source) == 2:
        x, y = source
        if hasattr(x, "columns") and y is not None:
            if len(x) != len(y):
                raise InputError(f"There are {limits.count(len(x), 'row')} but {limits.count(len(y), 'label')}.")
            return TableSet("table", {"": x.assign(label=_as_array(y))})
        return _in_memory(x if y is None else {"x": x, "y": y})
    if hasattr(source, "columns"):
        return TableSet("table", {"": source})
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


def _in_files(path: Path, options: DataOptions) -> Found:
    """A corrected index applies to the files that lie with it. Alone, it says where they are."""
    files, indexes = _without_indexes(path)
    if not indexes:
        return _among(files, path, options)
    if len(indexes) > 1:
        listed = limits.some([index.name for index in indexes])
        raise InputError(f"{entries.safe_name(path.name)} holds several corrected indexes: {listed}. Give just one.")
    index, source = corrections.read_index(indexes[0], options.encoding), str(path.absolute())
    is_beside_one_file = path.is_dir() and len(files) == 1 and (path / files[0].name).is_file()
    if is_beside_one_file or not files:
        source = str(path.absolute() / files[0].name) if files else corrections.locate_data(index, path)
        path = _path_of(source)
        files, _ = _without_indexes(path)
    found = _among(files, path, options)
    if not isinstance(found, ImageSet) and found.stamp() != index.origin.stamp:
        raise InputError(f"{found.name} is not what it was when {index.name} was made from it. Check it again.")
    return found.corrected(replace(index, origin=index.origin.model_copy(update={"source": source})))


def _without_indexes(path: Path) -> tuple[list[Entry], list[Entry]]:
    files = entries.list_entries(path)
    files = [entries.in_memory(file) if file.suffix in corrections.ENDINGS else file for file in files]
    indexes = list(filter(corrections.is_index, files))
    if indexes:
        files = entries.without_shared_folders([file for file in files if file not in indexes])
    return files, indexes


def _among(files: list[Entry], path: Path, options: DataOptions) -> ImageSet | ArraySet | TableSet:
    name = (
        re.sub(r"(\.[a-z]\w{1,6})?(\.gz)?$", "", path.name, flags=re.IGNORECASE) if path.is_file() else file_name(path)
    )
    name = entries.safe_name(name or path.resolve().name)
    files = files + _companions(path, options)
    arrays = [file for file in files if holds_arrays(file)]
    tables = [file for file in files if file.suffix in entries.TABLES]
    examples, notes = find_examples(files, options)
    others = arrays + [file for file in tables if file.suffix != ".txt"]
    if others and 0 < len(examples) < _FEWEST_IMAGES and not any(example.label or example.mask for example in examples):
        raise InputError(f"{name} holds both {others[0].name} and images. Give one or the other.")
    if examples:
        examples, page_notes = with_pages(examples)
        return ImageSet(name, examples, page_notes if path.suffix == ".json" else notes + page_notes)
    if arrays:
        return replace(ArraySet.sort_out(name, list_arrays(arrays)), stamp=partial(corrections.stamp_of, arrays))
    if tables:
        parts = _table_parts(name, [file for file in tables if file.suffix != ".txt"] or tables)
        return TableSet(name, dict(parts), stamp=partial(corrections.stamp_of, list(parts.values())))
    raise InputError(
        f"{path.name} holds no data that netassay reads. Give images (PNG, JPEG, TIFF, BMP, WebP), LabelMe JSON, "
        "arrays (.npz, .npy, .mat, IDX), a table (CSV, TSV, Excel, Parquet, ARFF), or a folder or zip of these."
    )


def _companions(path: Path, options: DataOptions) -> list[Entry]:
    """The files next to a single one that belong with it: an IDX file's labels, or an annotation's image."""
    if path.is_file() and is_idx(path.name):
        labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
        return entries.list_entries(locate(labels)) if labels != path and labels.exists() else []
    if path.is_file() and path.suffix == ".json":
        from core.data.images.labelme import read_annotation

        annotation = read_annotation(entries.list_entries(path)[0], options.encoding)
        stems = (path.stem.lower(), entries.stem_of(annotation.imagePath or "").lower()) if annotation else ()
        images = [file for file in path.parent.iterdir() if file.suffix.lower() in entries.IMAGES]
        return [entries.list_entries(file)[0] for file in sorted(images) if file.stem.lower() in stems]
    return []


def _table_parts(name: str, tables: list[Entry]) -> dict[str, Entry]:
    if len(tables) == 1:
        return {"": entries.in_memory(tables[0])}
    parts = [_part_named(file.name) for file in tables]
    if all(parts) and len(set(parts)) == len(parts):
        return {part: entries.in_memory(file) for part, file in zip(parts, tables, strict=True)}
    listed = limits.some([file.name for file in tables])
    raise InputError(
        f"{name} holds several tables: {listed}. Give one, or one each with train, val or test in its name."
    )


def _part_named(name: str) -> str:
    """The part that the last telling word names: blood_test_train.csv is for training, and latest.csv is no part."""
    words = [word for word in words_of(name) if word in PARTS]
    if words:
        return PARTS[words[-1]]
    run_together = re.search(r"train|(?<!la)(?<!con)test", name.lower())
    return run_together[0] if run_together else ""
