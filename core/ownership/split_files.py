"""What netassay split writes, as a zip or a folder, taken as one source: both sets and the seal."""

from pathlib import Path
from typing import NamedTuple
from zipfile import is_zipfile

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, locate
from core.data import limits
from core.data.arrays.array_set import ONE_AN_EXAMPLE, ArraySet
from core.data.arrays.files import list_arrays
from core.data.entries import Entry, in_memory, list_entries
from core.data.sources import Found, Source, TableSet
from core.ownership.config import SEAL_NAME

_LAYOUTS = [(f"private.{ending}", f"public.{ending}", SEAL_NAME) for ending in ("npz", "csv")]


class SplitFiles(NamedTuple):
    private: Found
    public: Found
    seal: bytes

    def as_parts(self, name: str) -> Found:
        """One source, with the private set as its train part and the public set as its test part."""
        sides = {"train": self.private, "test": self.public}
        if isinstance(self.private, TableSet):
            return TableSet(name, {part: side.files[""] for part, side in sides.items() if isinstance(side, TableSet)})
        arrays = {
            (role, part if role in ONE_AN_EXAMPLE else ""): stored
            for part, side in sides.items()
            if isinstance(side, ArraySet)
            for (role, _), stored in side.arrays.items()
        }
        return ArraySet(name, arrays)


def is_split(source: Source) -> bool:
    return bool(_files(source))


def open_split(source: Source) -> SplitFiles | None:
    """None if the source is anything else."""
    if not (files := _files(source)):
        return None
    with limits.reading(locate(str(source)).name, "a split"):
        return SplitFiles(_found(files[0]), _found(files[1]), files[2].read())


def require_split(source: str | Path) -> SplitFiles:
    if split := open_split(source):
        return split
    raise InputError(f"{locate(source).name} is not a split: it lacks the two sets and the seal of netassay split.")


def _files(source: Source) -> list[Entry]:
    """The private set, the public set and the seal, or nothing. In a zip, they may be inside a folder."""
    if not isinstance(source, str | Path) or str(source).startswith(SAMPLE_PREFIX):
        return []
    path = Path(source).expanduser()
    if path.suffix.lower() == ".zip" and is_zipfile(path):
        zipped = {Path(entry.name).name: entry for entry in list_entries(path)}
        return next(([zipped[name] for name in names] for names in _LAYOUTS if set(names) <= set(zipped)), [])
    present = next((names for names in _LAYOUTS if all((path / name).is_file() for name in names)), ())
    return [list_entries(path / name)[0] for name in present]


def _found(file: Entry) -> Found:
    if file.suffix == ".csv":
        return TableSet(file.stem, {"": in_memory(file)})
    return ArraySet.sort_out(file.stem, list_arrays([in_memory(file)]))
