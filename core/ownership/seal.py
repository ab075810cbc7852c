"""A random split, made before training, and the seal with which anybody can check that nobody chose it."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from core.base.errors import InputError
from core.base.formats import FORMATS, opening_stored, require_known_format
from core.base.settings import Settings
from core.data.dataset import Dataset
from core.data.identity import content_hashes, related
from core.data.load import load_data
from core.data.options import AS_FOUND, DataOptions
from core.data.reading import Reading
from core.data.sources import Source
from core.ownership.config import FEWEST_EXAMPLES, SplitConfig
from core.ownership.labels import class_names_of, labels_of
from core.ownership.result import SealStatus
from core.ownership.statistics import groups_of

_ASSUMPTION = (
    "A verdict assumes that the examples were divided at random, before anybody had seen a suspect. "
    "Sets picked afterwards can frame an honest model, so a third party should not rely on it."
)


class Seal(Settings):
    """It lists the examples but not their sides. Those follow from the seed, so a chosen split cannot be sealed."""

    format: int = FORMATS["seal"]
    created: datetime
    seed: int
    public_share: float = Field(gt=0, lt=1)
    units: tuple[str, ...]
    """For each set of related examples, which stay on one side, their hashes in order with spaces between."""
    reading: Reading | None = None
    """How the examples were read before they were hashed. Format 1 has none."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with opening_stored(f"{path.name} is not a seal from netassay split."):
            content = path.read_bytes()
            require_known_format("seal", json.loads(content)["format"], path.name)
            return cls.model_validate_json(content)

    def content(self) -> bytes:
        return self.model_dump_json(indent=0, exclude={"reading"} if self.reading is None else None).encode()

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

    Identical examples, and those of one group, stay on the same side.
    """
    data = load_data(source, data_options)
    contents = content_hashes(data)
    hashes = _labelled_hashes(data, contents)
    units = sorted(" ".join(sorted(hashes[members])) for members in groups_of(related(data, contents)))
    created = datetime.now(UTC).replace(microsecond=0)
    reading = data.reading.for_sharing()
    seal = Seal(
        created=created, seed=config.seed, public_share=config.public_share, units=tuple(units), reading=reading
    )
    public_units = round(config.public_share * len(units))
    if min(public_units, len(units) - public_units) < FEWEST_EXAMPLES:
        raise InputError(
            f"{data.name} has {len(units):,} unrelated examples, which leaves fewer than {FEWEST_EXAMPLES} on one side."
        )
    private = set(seal.sides()[0])
    is_private = np.array([value in private for value in hashes])
    return Split(data.take(is_private), data.take(~is_private), seal, is_private)


def check_seal(seal: Seal | None, private: Dataset, public: Dataset) -> SealStatus:
    if seal is None:
        return SealStatus(state="absent", statement=f"The split has no seal. {_ASSUMPTION}")
    given = tuple(sorted(_labelled_hashes(data, content_hashes(data))) for data in (private, public))
    if given != seal.sides():
        statement = f"The split does NOT match its seal: examples or labels were added, removed or moved. {_ASSUMPTION}"
        return SealStatus(state="differs", statement=statement, digest=seal.digest())
    statement = (
        f"The split matches a seal dated {seal.created:%Y-%m-%d}, so nobody chose it. That it was drawn once, "
        "before training, rests on the owner's word unless the seal's digest was published at the time."
    )
    return SealStatus(state="matches", statement=statement, digest=seal.digest())


def _labelled_hashes(data: Dataset, contents: np.ndarray) -> np.ndarray:
    """SHA-256("content hash:class name"), so that the seal covers the labels too."""
    names = class_names_of(data)
    pairs = zip(contents, labels_of(data), strict=True)
    return np.array([hashlib.sha256(f"{content}:{names[label]}".encode()).hexdigest() for content, label in pairs])
