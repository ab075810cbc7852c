"""The private and public examples as one set, in an order that says nothing of which is which."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.identity import content_hashes, name_copies
from core.data.images.levels import as_floats
from core.ownership.config import FEWEST_EXAMPLES, OwnershipConfig
from core.ownership.labels import class_names_of, labels_of

SMALL_SIDE = 32
GREATEST_IMBALANCE = 3
"""Queries go to the pool's hardest examples, so a far larger side would leave too few for the smaller one."""


@dataclass(frozen=True)
class Pool:
    data: Dataset
    labels: np.ndarray
    is_private: np.ndarray
    hashes: np.ndarray
    positions: np.ndarray
    """Where each example is in its own set."""
    shared: int
    """How many examples were in both sets. None of them is in the pool."""
    shared_share: float

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        return class_names_of(self.data)

    @cached_property
    def small(self) -> Tensor:
        """What the reference models see: rows as they are, and images of at most 32 pixels a side."""
        return torch.cat([shrink(part.tensor(), SMALL_SIDE) for part in in_parts(self.data)])


def in_parts(data: Dataset) -> list[Dataset]:
    """Pieces small enough to convert to float32, and to enlarge for a model, at once."""
    step = min(max(2**20 // data.x[0].size, 1), 256 if data.is_images else len(data))
    return [data.take(slice(start, start + step)) for start in range(0, len(data), step)]


def shrink(x: Tensor, side: int) -> Tensor:
    if x.ndim != 4 or max(x.shape[2:]) <= side:
        return x
    return functional.adaptive_avg_pool2d(x, (min(x.shape[2], side), min(x.shape[3], side)))


def pool_sets(private: Dataset, public: Dataset, config: OwnershipConfig) -> Pool:
    """Drop what the sets share, keep one of any related examples, sample large sets down, and sort by hash.

    The two sets must have been read together.
    """
    if len(np.union1d(labels_of(private), labels_of(public))) < 2:
        raise InputError("All the examples have the same label. An ownership test needs two classes or more.")
    sets = (private, public)
    hashes = [content_hashes(data) for data in sets]
    shared = np.intersect1d(hashes[0], hashes[1])
    generator = np.random.default_rng(config.seed)
    unrelated = [_unrelated(data, own, generator) for data, own in zip(sets, hashes, strict=True)]
    for data, kept in zip(sets, unrelated, strict=True):
        if len(kept) < FEWEST_EXAMPLES:
            raise InputError(f"{data.name} has {len(kept)} unrelated examples. A test needs {FEWEST_EXAMPLES} or more.")
    usable = [kept[~np.isin(own[kept], shared)] for kept, own in zip(unrelated, hashes, strict=True)]
    most = min(config.pool_size, GREATEST_IMBALANCE * min(map(len, usable)))
    first, second = (generator.permutation(kept)[:most] for kept in usable)

    def joined(private_values: np.ndarray, public_values: np.ndarray) -> np.ndarray:
        return np.concatenate([private_values[first], public_values[second]])

    order = np.argsort(joined(*hashes))
    labels = joined(labels_of(private), labels_of(public))[order]
    data = Dataset(
        _same_type(private.x[first], public.x[second])[order],
        labels,
        class_names=public.class_names,
        columns=private.columns,
        name=f"{private.name} and {public.name}",
        notes=_notes(sets, unrelated, (len(first), len(second)), np.isin(hashes[1], shared)),
        reading=private.reading,
    )
    positions = joined(*(np.arange(len(one)) if one.positions is None else one.positions for one in sets))[order]
    share = len(shared) / min(len(np.unique(own)) for own in hashes)
    return Pool(data, labels, order < len(first), joined(*hashes)[order], positions, len(shared), share)


def _unrelated(data: Dataset, hashes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """One example of each content and group. Related examples rise and fall together, which would inflate evidence."""
    kept = np.unique(hashes, return_index=True)[1]
    if data.groups is None:
        return kept
    kept = generator.permutation(kept)
    return kept[np.unique(data.groups[kept], return_index=True)[1]]


def _same_type(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first.dtype != second.dtype:
        first, second = as_floats(first), as_floats(second)
    return np.concatenate([first, second])


def _notes(
    sets: tuple[Dataset, Dataset], unrelated: list[np.ndarray], used: tuple[int, int], copies: np.ndarray
) -> tuple[str, ...]:
    notes = [*sets[0].notes, *sets[1].notes]
    if copies.any():
        notes.append(f"Left out, as found in both sets: {name_copies(sets[1], copies)} of {sets[1].name}.")
    if repeats := sum(map(len, sets)) - sum(map(len, unrelated)):
        notes.append(f"Examples that repeat another, or share its group, were left out: {repeats:,}.")
    if 0 < sum(used) < sum(map(len, unrelated)) - 2 * copies.sum():
        notes.append(f"The test drew {used[0]:,} private and {used[1]:,} public examples at random.")
    return tuple(dict.fromkeys(notes))
