"""One source on its own, from a file, a folder, a name or memory. A run reads its several sources in `together`."""

from dataclasses import replace
from pathlib import Path

from core.base.errors import InputError
from core.base.files import locate
from core.data.crop import Crop
from core.data.dataset import Dataset
from core.data.images.image_set import ImageSet
from core.data.images.originals import Originals
from core.data.needs import Needs
from core.data.options import AS_FOUND, DataOptions, Part
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Source, find, is_table
from core.data.tables.table import Table
from core.data.together import Input, read_datasets, read_items


def load_data(
    source: Source,
    options: DataOptions = AS_FOUND,
    *,
    part: Part | None = None,
    shape: tuple[int, ...] | None = None,
    crop: Crop | float | None = None,
    max_side: int | None = None,
    limit: int | None = None,
    reading: Reading = UNSETTLED,
) -> Dataset:
    """Read images, or a table's numbers, with any labels, masks and groups.

    part: which to prefer of a source's train and test parts. `options.part` overrules it.
    shape: the (C, H, W) or (D,) that a model takes. For (D,), images stay images, of D values each.
    crop: when resizing, keep this share of the shorter side around the centre, instead of stretching.
        A model's own way is its `crop`.
    max_side: without a `shape`, shrink images whose longer side is more than this.
    limit: read the first so many examples, or evenly spaced ones if they are in order of class.
    reading: that of earlier data, or of a result, a model, a detector or a seal, to read this source alike.
    """
    found = find(source, options)
    crop = None if crop is None else Crop.model_validate(crop)
    needs = Needs(shape, crop, max_side, one_numbering=bool(reading.class_names or reading.mask_names))
    (data,) = read_datasets([Input(found, options, part, limit)], needs, reading)
    has_own_size = not (shape or max_side or options.image_size or reading.image_shape)
    if isinstance(found, ImageSet) and isinstance(source, str | Path) and has_own_size:
        return replace(data, originals=Originals.of(data, locate(source), options))
    return data


def load_table(
    source: Source, options: DataOptions = AS_FOUND, *, part: Part | None = None, reading: Reading = UNSETTLED
) -> Table:
    """Read a table with all its rows. Give another table's `reading` to have this one read alike."""
    found = find(source, options)
    if not is_table(found):
        raise InputError(f"{found.name} holds images, and a table is needed here.")
    (table,) = read_items([Input(found, options, part)], reading=reading)
    assert isinstance(table, Table)
    return table
