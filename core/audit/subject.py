"""The model and the data under audit."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from core.base.source_names import short_name
from core.data.dataset import Dataset
from core.data.options import DataOptions
from core.data.parts import choose_part
from core.data.sources import Found, Source, find, is_table, parts_of
from core.models.classifier import Classifier
from core.models.load import ModelSource
from core.models.options import ModelOptions
from core.models.pairing import load_pair, match_data, read_for
from core.models.pretrained.names import is_photographs
from core.ownership.split_files import open_split

SAMPLE_SIZE = 512
"""The most examples that are attacked or damaged. A share of so many is known to within 4 points."""
MOST_TESTED = 2**15
"""For accuracy, which is then known to half a point."""


@dataclass(frozen=True)
class Subject:
    model: Classifier
    sample: Dataset
    """Examples to test on, shuffled, so that any number of the first ones is a fair sample."""
    source: Source
    """All the data, as the user named it."""
    found: Found
    options: DataOptions
    held_out: Dataset | None = None
    """What to test on in place of the source's test part."""

    @classmethod
    def load(
        cls,
        model: ModelSource,
        source: Source,
        model_options: ModelOptions,
        options: DataOptions,
        seed: int,
        held_out: Dataset | None = None,
    ) -> "Subject":
        found = find_parts(source, options)
        limit = None if is_table(found) else SAMPLE_SIZE
        paired, data = load_pair(model, held_out or found, model_options, options, part="test", limit=limit)
        places = np.random.default_rng(seed).permutation(len(data))[:MOST_TESTED]
        sample = replace(_named(data, places), source_length=data.source_length or len(data))
        return cls(paired, sample, source, found, options, held_out)

    @property
    def test_size(self) -> int:
        return self.sample.source_length or len(self.sample)

    @property
    def parts(self) -> list[str]:
        parts = parts_of(self.found)
        return [choose_part(self.found.name, parts, None, self.options.part)] if self.options.part else parts

    @property
    def is_tested_on_held_out(self) -> bool:
        return self.held_out is not None or bool({"val", "test"} & set(self.parts))

    @property
    def has_photographs(self) -> bool:
        return is_photographs(self.sample.shape)

    @property
    def path(self) -> str:
        """Of the data, or "" if it is in memory."""
        return str(self.source) if isinstance(self.source, str | Path) else ""

    @property
    def usual_budget(self) -> float:
        """Those that are customary for ImageNet and for CIFAR-10. Tables have no custom."""
        if not self.sample.is_images:
            return 0.1
        return 4 / 255 if self.has_photographs else 8 / 255

    def first(self, count: int) -> Dataset:
        return replace(self.sample.take(slice(count)), source_length=None)

    def to_test(self, count: int) -> Dataset:
        """More than the sample holds are read from the source."""
        if count <= len(self.sample):
            return self.first(count)
        data = match_data(self.model, read_for(self.model, self.held_out or self.found, self.options, "test", count))
        return _named(data, np.arange(len(data)))


def find_parts(source: Source, options: DataOptions) -> Found:
    """A sealed split is one source here, since the model was trained on one side of it."""
    split = open_split(source)
    return split.as_parts(short_name(str(source))) if split else find(source, options)


def _named(data: Dataset, places: np.ndarray) -> Dataset:
    """These examples, each under its file's name or its position. By that it is known again in another audit."""
    positions = places if data.positions is None else data.positions[places]
    chosen = data.take(places)
    return replace(chosen, names=chosen.names or tuple(f"#{position}" for position in positions), positions=None)
