"""A random split, made before training, and the seal with which anybody can check that nobody chose it."""

import hashlib
import json
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from core.base.errors import InputError
from core.base.formats import FORMATS, opening_stored, require_known_format
from core.base.settings import Settings
from core.data import limits
from core.data.dataset import Dataset
from core.data.identity import content_hashes
from core.data.load import load_data, load_table
from core.data.names import match_names
from core.data.near_copies import joined, near_copy_groups
from core.data.options import AS_FOUND, DataOptions
from core.data.reading import Reading
from core.data.sources import Source, find, is_table
from core.ownership.config import FEWEST_EXAMPLES, SEAL_NAME, SplitConfig
from core.ownership.labels import class_names_of, labels_of
from core.ownership.result import UNSEALED, SealStatus
from core.ownership.statistics import groups_of


class Seal(Settings):
    """It lists the examples but not their sides. Those follow from the seed, so a chosen split cannot be sealed."""

    format: int = FORMATS["seal"]
    created: datetime | None = None
    """Only formats 1 and 2 have it. It proved nothing, and gave one split a new digest every second."""
    seed: int
    public_share: float = Field(gt=0, lt=1)
    units: tuple[str, ...]
    """For each set of related examples, which stay on one side, their hashes in order with spaces between."""
    reading: Reading | None = None
    """How the examples were read before they were hashed. Format 1 has none."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(path.read_bytes(), path.name)

    @classmethod
    def parse(cls, content: bytes, name: str = SEAL_NAME) -> Self:
        with opening_stored(f"{name} is not a seal from netassay split."):
            require_known_format("seal", json.loads(content)["format"], name)
            return cls.model_validate_json(content)

    def content(self) -> bytes:
        """The file. Fields that it never had stay out, so that a later version does not change its digest."""
        return self.model_dump_json(indent=0, exclude_unset=True).encode()

    def digest(self) -> str:
        """The SHA-256 of the seal's file. Publishing it fixes the date by which the split existed."""
        return hashlib.sha256(self.content()).hexdigest()

    def sides(self) -> tuple[list[str], list[str]]:
        """The private and the public hashes: the units lowest in SHA-256("salt:unit") are public.

        The salt is the SHA-256 of the seed and all units in order, a line each. With the seed alone, an owner could
        work out each example's side beforehand, and seal only those that fall where they would frame a suspect.
        """
        salt = hashlib.sha256("\n".join([str(self.seed), *sorted(self.units)]).encode()).hexdigest()
        order = sorted(self.units, key=lambda unit: hashlib.sha256(f"{salt}:{unit}".encode()).digest())
        public = round(self.public_share * len(order))
        return sorted(" ".join(order[public:]).split()), sorted(" ".join(order[:public]).split())


class Split(NamedTuple):
    private: Dataset
    public: Dataset
    seal: Seal
    is_private: np.ndarray
    """(N,), in the order of the source."""


def split_data(source: Source, config: SplitConfig = SplitConfig(), *, data_options: DataOptions = AS_FOUND) -> Split:
    """Divide labelled data at random into a private set, to train on, and a public set, never to train on.

    Copies, near copies of an image, and the examples of one group stay on the same side.
    """
    data = _load_grouped(source, data_options, config.group)
    contents = content_hashes(data)
    hashes = _labelled_hashes(data, contents)
    related = joined(near_copy_groups(data, contents), data.groups)
    units = sorted(" ".join(sorted(hashes[members])) for members in groups_of(related))
    seal = Seal(
        format=FORMATS["seal"],
        seed=config.seed,
        public_share=config.public_share,
        units=tuple(units),
        reading=Reading.model_validate(data.reading.for_sharing().model_dump(exclude_defaults=True)),
    )
    public_units = round(config.public_share * len(units))
    if min(public_units, len(units) - public_units) < FEWEST_EXAMPLES:
        raise InputError(
            f"{data.name} has {len(units):,} unrelated examples, which leaves fewer than {FEWEST_EXAMPLES} on one side."
        )
    private = set(seal.sides()[0])
    is_private = np.array([value in private for value in hashes])
    return Split(data.take(is_private), data.take(~is_private), seal, is_private)


def _load_grouped(source: Source, options: DataOptions, column: str | None) -> Dataset:
    """A group column is no feature, and an empty cell is no group."""
    found, groups = find(source, options), None
    if column is not None:
        if isinstance(found, Dataset) or not is_table(found):
            raise InputError("--group names a column of a table. Images take their groups from their index file.")
        table = load_table(found, options)
        headings = [one.name for one in table.columns]
        (place,) = match_names([column], headings)
        if place is None:
            raise InputError(f"{table.name} has no column named {column}. It has {limits.some(headings)}.")
        options = options.model_copy(update={"ignore_columns": (*options.ignore_columns, headings[place])})
        cells = table.rows().iloc[:, place].astype("string").fillna("").str.strip()
        groups = np.where(cells == "", -1 - np.arange(len(cells)), cells.factorize()[0])
    data = load_data(found, options)
    if groups is None:
        return data
    return replace(data, groups=groups if data.positions is None else groups[data.positions])


def check_seal(seal: Seal | None, private: Dataset, public: Dataset) -> SealStatus:
    if seal is None:
        return UNSEALED
    given = tuple(sorted(_labelled_hashes(data, content_hashes(data))) for data in (private, public))
    if given != (sealed := seal.sides()):
        statement = f"The split does NOT match its seal: {_differences(given, sealed)}."
        return SealStatus(state="differs", statement=statement, digest=seal.digest())
    statement = (
        "The split matches a seal, so nobody chose it. That it was drawn once, before training, rests on the "
        "owner's word unless the seal's digest was published at the time."
    )
    return SealStatus(state="matches", statement=statement, digest=seal.digest())


def _differences(given: tuple[list[str], ...], sealed: tuple[list[str], ...]) -> str:
    now, then = Counter(given[0] + given[1]), Counter(sealed[0] + sealed[1])
    counts = {
        "new or changed": (now - then).total(),
        "missing": (then - now).total(),
        "on the wrong side": len(set(given[0]) & set(sealed[1])) + len(set(given[1]) & set(sealed[0])),
    }
    return ", ".join(f"{limits.count(count, 'example')} {what}" for what, count in counts.items() if count)


def with_sealed_groups(seal: Seal, data: Dataset) -> Dataset:
    """One side of a matching split, grouped by the units that were drawn. The test is exact only unit by unit."""
    unit_of = {value: number for number, unit in enumerate(seal.units) for value in unit.split()}
    return replace(data, groups=np.array([unit_of[value] for value in _labelled_hashes(data, content_hashes(data))]))


def _labelled_hashes(data: Dataset, contents: np.ndarray) -> np.ndarray:
    """SHA-256("content hash:class name"), so that the seal covers the labels too."""
    names = class_names_of(data)
    pairs = zip(contents, labels_of(data), strict=True)
    return np.array([hashlib.sha256(f"{content}:{names[label]}".encode()).hexdigest() for content, label in pairs])
