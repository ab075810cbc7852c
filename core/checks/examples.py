"""All parts of a source as one list of examples, in the source's order."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from core.base.files import SAMPLE_PREFIX
from core.checks.needs import TO_CHECK
from core.data import named
from core.data.arrays.array_set import ArraySet
from core.data.corrections import Origin
from core.data.dataset import Dataset
from core.data.images.image_set import ImageSet
from core.data.images.levels import as_floats
from core.data.labels import align_classes, numbered_names
from core.data.options import DataOptions
from core.data.parts import IN_ORDER, choose_part
from core.data.reading import Reading
from core.data.sources import Found, Source, TableSet, find, parts_of
from core.data.tables.table import Table
from core.data.together import Input, read_items


@dataclass(frozen=True)
class Examples:
    names: list[str]
    parts: np.ndarray
    """(N,): positions in IN_ORDER."""
    labels: np.ndarray
    """(N,): class numbers, or −1."""
    class_names: list[str]
    reading: Reading
    notes: list[str]
    fingerprints: dict[str, str]
    origin: Origin
    images: Dataset | None = None
    """Their pixels and groups."""
    sizes: np.ndarray | None = None
    """(N, 2): the width and height of image files. A damaged one has zeros, and is black in `images`."""
    tables: list[Table] = field(default_factory=list)
    """One for each part."""

    def __len__(self) -> int:
        return len(self.names)


def read_examples(source: Source, options: DataOptions) -> Examples:
    found = find(source, options)
    parts = parts_of(found)
    if options.part:
        parts = [choose_part(found.name, parts, None, options.part)]
    # A part without a name cannot be asked for, and is what a method gets when it states no wish.
    parts = list(dict.fromkeys(choose_part(found.name, parts, part or None) for part in parts))  # type: ignore[arg-type]
    sets = read_items([Input(found, options, part or None) for part in parts], TO_CHECK)  # type: ignore[arg-type]
    labels, class_names = _joint_labels(sets)
    examples = Examples(
        names=[name for items, part in zip(sets, parts, strict=True) for name in _names(items, part, found)],
        parts=np.repeat([IN_ORDER.index(part) for part in parts], list(map(len, sets))),
        labels=labels,
        class_names=class_names,
        reading=sets[0].reading,
        notes=list(dict.fromkeys(note for items in sets for note in items.notes)),
        fingerprints={part or "data": items.fingerprint() for items, part in zip(sets, parts, strict=True)},
        origin=_origin(source, found, sets[0]),
        tables=[items for items in sets if isinstance(items, Table)],
    )
    if examples.tables:
        return examples
    images = [items for items in sets if isinstance(items, Dataset)]
    x = images[0].x if len(images) == 1 else np.concatenate([_like(part.x, images) for part in images])
    if isinstance(found, ImageSet):
        sizes = np.array([part.own_sizes[name] for part in images for name in part.names])
        return _in_order_of_files(examples, x, sizes, found, np.concatenate([found.members(part) for part in parts]))
    return replace(examples, images=Dataset(x, groups=_joint_groups(images)))


def _like(x: np.ndarray, sets: list[Dataset]) -> np.ndarray:
    """Bytes become floats if any part has floats."""
    return x if all(part.x.dtype == np.uint8 for part in sets) else as_floats(x)


def _in_order_of_files(
    examples: Examples, x: np.ndarray, sizes: np.ndarray, files: ImageSet, positions: np.ndarray
) -> Examples:
    order = np.argsort(positions)
    chosen = [files.examples[position] for position in positions[order]]
    groups = [example.group or f"/{example.image.name}" for example in chosen]
    return replace(
        examples,
        names=[example.image.name for example in chosen],
        parts=examples.parts[order],
        labels=examples.labels[order],
        images=Dataset(x if (np.diff(order) > 0).all() else x[order], groups=np.unique(groups, return_inverse=True)[1]),
        sizes=sizes[order],
    )


def _joint_groups(sets: list[Dataset]) -> np.ndarray:
    """Each part numbers its own groups."""
    groups, start = [], 0
    for part in sets:
        groups.append(start + (np.arange(len(part)) if part.groups is None else part.groups))
        start = groups[-1].max() + 1
    return np.concatenate(groups)


def _joint_labels(sets: list[Dataset | Table]) -> tuple[np.ndarray, list[str]]:
    own = [items.labels() if isinstance(items, Table) else (items.y, items.class_names) for items in sets]
    labels = [np.full(len(items), -1) for items in sets]
    labelled = {place: found for place, found in enumerate(own) if found and found[0] is not None}
    if not labelled:
        return np.concatenate(labels), []
    known = {place: (y[y >= 0], names) for place, (y, names) in labelled.items()}  # type: ignore[index, operator]
    numbers, names = align_classes(list(known.values()))
    for place, y in zip(labelled, numbers, strict=True):
        labels[place][labelled[place][0] >= 0] = y  # type: ignore[operator]
    joint = np.concatenate(labels)
    return joint, list(names or numbered_names(joint.max() + 1))


def _names(items: Dataset | Table, part: str, found: Found) -> list[str]:
    """An example that has no file keeps the number that it has in the user's own arrays or table."""
    if isinstance(items, Dataset) and items.names:
        return list(items.names)
    unit, positions = "row" if isinstance(items, Table) else "image", np.arange(len(items))
    if isinstance(found, ArraySet) and found.index:
        numbers = list(found.index.numbered[part])
    elif isinstance(items, Table):
        numbers = items.source.cells.numbering.of_all(positions).tolist()
    else:
        numbers = (1 + (positions if items.positions is None else items.positions)).tolist()
    return [f"{part} {unit} {number}".lstrip() for number in numbers]


def _origin(source: Source, found: Found, first: Dataset | Table) -> Origin:
    if isinstance(found, Dataset | Table) or not isinstance(source, str | Path):
        return Origin(source="")
    if found.index:
        place = found.index.origin.source
    elif str(source).startswith(SAMPLE_PREFIX):
        place = str(source)
    else:
        path = Path(source).expanduser()
        place = str(path.resolve()) if path.exists() else str(named.known_name(str(source)))
    if isinstance(found, ImageSet):
        return Origin(source=place)
    if isinstance(found, TableSet) and isinstance(first, Table):
        settled = {"part": None, "sheet": first.source.cells.sheet}
        if first.label is not None:
            settled["label"] = first.label.name
        return Origin(source=place, stamp=found.stamp(), options=first.source.options.model_copy(update=settled))
    return Origin(source=place, stamp=found.stamp())
