"""The labelled sets of a test, read together, and under their seal's Reading if that is what they were sealed with."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, locate
from core.data.dataset import Dataset
from core.data.needs import TO_COMPARE
from core.data.reading import ColumnReading, Reading
from core.data.sources import Source
from core.data.tables.label_column import is_named_as_label
from core.data.together import Input, look_into, read_datasets
from core.ownership.config import SEAL_NAME
from core.ownership.result import SealStatus
from core.ownership.seal import Seal, check_seal

SealSource = Seal | str | Path | None
_MOST_DOUBTFUL_COLUMNS = 4
"""Each one doubles the readings to try."""


def find_seal(seal: SealSource, private: Source) -> Seal | None:
    """The seal that is given, or else any that lies beside the private data."""
    if seal is not None:
        return seal if isinstance(seal, Seal) else Seal.read(locate(seal))
    if not isinstance(private, str | Path):
        return None
    # A named set, such as mnist, is no file.
    if not (str(private).startswith(SAMPLE_PREFIX) or Path(private).expanduser().exists()):
        return None
    beside = locate(private).absolute().parent / SEAL_NAME
    return Seal.read(locate(beside)) if beside.is_file() else None


def read_sets(inputs: list[Input], seal: Seal | None) -> tuple[list[Dataset], SealStatus]:
    """The private set, the public set and any others. A seal that they do not match has no say in how they are read."""
    inputs = look_into(inputs)
    if seal and seal.reading and (sealed := _if_sealed(inputs, seal, seal.reading)):
        return sealed
    sets = read_datasets(inputs, TO_COMPARE)
    status = check_seal(seal, *sets[:2])
    if seal and seal.reading is None and status.state == "differs":
        for reading in _readings_of_format_1(sets[0].reading):
            if sealed := _if_sealed(inputs, seal, reading):
                return sealed
    return sets, status


def _if_sealed(inputs: list[Input], seal: Seal, reading: Reading) -> tuple[list[Dataset], SealStatus] | None:
    with suppress(InputError):
        sets = read_datasets(inputs, TO_COMPARE, reading)
        if (status := check_seal(seal, *sets[:2])).state == "matches":
            return sets, status
    return None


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
