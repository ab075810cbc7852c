"""The labelled sets of a test, read together, and under their seal's Reading if that is what they were sealed with."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, locate
from core.data.dataset import Dataset
from core.data.needs import TO_COMPARE
from core.data.options import DataOptions, SourceOptions
from core.data.reading import ColumnReading, Reading
from core.data.sources import Source, has_parts
from core.data.tables.label_column import is_named_as_label
from core.data.together import Input, look_into, read_datasets
from core.ownership.config import NO_SEAL, SEAL_NAME
from core.ownership.result import SealStatus
from core.ownership.seal import Seal, check_seal, with_sealed_groups
from core.ownership.split_files import is_split, open_split, require_split

SealSource = Seal | str | Path | None
_MOST_DOUBTFUL_COLUMNS = 4
"""Each one doubles the readings to try."""


def open_sets(
    private: Source,
    public: "Source | None",
    seal: SealSource,
    options: DataOptions,
    public_options: SourceOptions,
    further: Sequence[Input] = (),
) -> tuple[list[Dataset], SealStatus]:
    """The private set, the public set and any further ones.

    A whole split, or a source with train and test parts, stands for both sets.
    """
    if split := open_split(private):
        public = split.public if public is None else public
        private, seal = split.private, Seal.parse(split.seal) if seal is None else seal
    if public is None:
        if not has_parts(private, options):
            raise InputError("Give the public data too, with --public, or give the whole split from netassay split.")
        public = private
    if split := open_split(public):
        public = split.public
    inputs = [Input(private, options, "train"), Input(public, options.overridden(public_options), "test"), *further]
    return read_sets(inputs, find_seal(seal, private))


def holds_both_sets(source: Source, options: DataOptions) -> bool:
    return is_split(source) or has_parts(source, options)


def find_seal(seal: SealSource, private: Source) -> Seal | None:
    """The seal that is given, alone or in its split, or else any that lies beside the private data."""
    if isinstance(seal, Seal):
        return seal
    if seal == NO_SEAL:
        return None
    if seal is not None:
        path = locate(seal)
        return Seal.parse(require_split(seal).seal) if path.is_dir() or path.suffix == ".zip" else Seal.read(path)
    if not isinstance(private, str | Path):
        return None
    is_sample = str(private).startswith(SAMPLE_PREFIX)
    # A named set, such as mnist, is no file.
    if not (is_sample or Path(private).expanduser().exists()):
        return None
    beside = locate(private).absolute().parent / SEAL_NAME
    return Seal.read(beside if is_sample else locate(beside)) if beside.is_file() else None


def read_sets(inputs: list[Input], seal: Seal | None) -> tuple[list[Dataset], SealStatus]:
    """The private set, the public set and any others. A seal that they do not match has no say in how they are read."""
    inputs = look_into(inputs)
    under_seal = _read_as_sealed(inputs, seal, seal.reading) if seal and seal.reading else None
    if under_seal and under_seal[1].state == "matches":
        return under_seal
    sets = read_datasets(inputs, TO_COMPARE)
    found = _checked(sets, seal)
    if found[1].state != "differs":
        return found
    if seal and seal.reading is None:
        for reading in _readings_of_format_1(sets[0].reading):
            if (tried := _read_as_sealed(inputs, seal, reading)) and tried[1].state == "matches":
                return tried
    # Only under the seal's own Reading do the counts of what differs mean anything.
    return sets, (under_seal or found)[1]


def _read_as_sealed(inputs: list[Input], seal: Seal, reading: Reading) -> tuple[list[Dataset], SealStatus] | None:
    with suppress(InputError):
        return _checked(read_datasets(inputs, TO_COMPARE, reading), seal)
    return None


def _checked(sets: list[Dataset], seal: Seal | None) -> tuple[list[Dataset], SealStatus]:
    status = check_seal(seal, *sets[:2])
    if seal and status.state == "matches":
        sets = [with_sealed_groups(seal, data) for data in sets[:2]] + sets[2:]
    return sets, status


def _readings_of_format_1(guessed: Reading) -> Iterator[Reading]:
    """Such a seal does not say which columns were hashed, so those that may have been read otherwise are tried."""
    doubtful = [
        column.name
        for column in guessed.columns
        if column.kind == "id" or (column.kind == "number" and (column.unit or is_named_as_label(column.name)))
    ]
    for count in range(1, _MOST_DOUBTFUL_COLUMNS + 1):
        for changed in itertools.combinations(doubtful[:_MOST_DOUBTFUL_COLUMNS], count):
            columns = [_other_way(column) if column.name in changed else column for column in guessed.columns]
            yield guessed.model_copy(update={"columns": tuple(columns)})


def _other_way(column: ColumnReading) -> ColumnReading:
    if column.kind == "number":
        return ColumnReading(name=column.name, kind="ignored", why="not in the seal")
    return ColumnReading(name=column.name, kind="number")
