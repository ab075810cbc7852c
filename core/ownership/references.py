"""The models that a test trains for comparison: references, which are blind to membership, and two stand-ins."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import special

from core.base.cache import read_cached, write_cached
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.result import fingerprint
from core.base.seeds import derive
from core.data.splits import assign_folds
from core.ownership.learners import margins
from core.ownership.pool import Pool
from core.ownership.trainers import Recipe, Trainer
from core.runs.spread import Spread

CACHE_VERSION = 2
"""Raise this when these models change, so that outputs kept from earlier runs are not reused."""
_CACHE = "ownership"


class References(NamedTuple):
    """What is usual for each example of the pool, under each of R recipes."""

    seen: np.ndarray
    """(R, N): its mean margin under the references that were trained on it."""
    unseen: np.ndarray
    """(R, N): the same under those that were not."""
    shares: np.ndarray
    """(N, K): all references' mean probabilities, at a temperature of 2. They tell which classes it is taken for."""
    opinions: np.ndarray
    """(J, N): its margin under models of other families that were not trained on it."""


class StandIns(NamedTuple):
    honest: np.ndarray
    """(N, K) logits of a model that learnt from the private examples of half of the pool."""
    other_half: np.ndarray
    """(N,): where it can be tested."""
    guilty: np.ndarray
    """(N, K) logits of one that learnt from all private examples."""


class _Piece(NamedTuple):
    recipe: Recipe
    trained_on: np.ndarray
    seed: int


class _Outputs(Record):
    values: Array


def train_references(pool: Pool, trainer: Trainer, seed: int, progress: Progress, spread: Spread) -> References:
    """Each pair learns from two random halves of the pool. The halves ignore membership, so the test stays exact."""
    pieces = [
        _Piece(recipe, _halves(len(pool), derive(seed, number, pair)) == half, derive(seed, number, pair, half))
        for number, recipe in enumerate(trainer.references)
        for pair in range(recipe.pairs)
        for half in range(2)
    ]
    logits = _train(pool, trainer, pieces, progress.part(0, 0.9), spread)
    found = np.stack([margins(torch.from_numpy(one), torch.from_numpy(pool.labels)).numpy() for one in logits])
    was_seen = np.stack([piece.trained_on for piece in pieces])
    alike = [np.array([piece.recipe == recipe for piece in pieces]) for recipe in trainer.references]
    return References(
        seen=np.stack([found[chosen].mean(0, where=was_seen[chosen]) for chosen in alike]),
        unseen=np.stack([found[chosen].mean(0, where=~was_seen[chosen]) for chosen in alike]),
        shares=np.mean([special.softmax(one / 2, 1) for one in logits], 0),
        opinions=trainer.second_opinions(progress.part(0.9, 1)),
    )


def train_stand_ins(pool: Pool, trainer: Trainer, seed: int, progress: Progress, spread: Spread) -> StandIns:
    first_half = _halves(len(pool), derive(seed, 6)) == 0
    pieces = [
        _Piece(trainer.stand_in, trained_on, derive(seed, 7))
        for trained_on in (pool.is_private & first_half, pool.is_private)
    ]
    honest, guilty = _train(pool, trainer, pieces, progress, spread)
    return StandIns(honest, ~first_half, guilty)


def _halves(size: int, seed: int) -> np.ndarray:
    return assign_folds(np.arange(size), 2, seed)


def _train(pool: Pool, trainer: Trainer, pieces: list[_Piece], progress: Progress, spread: Spread) -> list[np.ndarray]:
    """Each piece's logits (N, K), from the cache where it has them."""
    data = fingerprint(pool.hashes, pool.labels, np.array([CACHE_VERSION, len(pool.class_names), *pool.data.shape]))
    named = {
        fingerprint(np.array([data, repr(piece.recipe), str(piece.seed)]), piece.trained_on)[:32]: piece
        for piece in pieces
    }
    found = {key: kept["logits"] for key in named if (kept := read_cached(_CACHE, key))}
    if left := {key: piece for key, piece in named.items() if key not in found}:
        trainer.prepare(progress.part(0, 0.1))
        for key, outputs in spread.map(_logits, trainer, left, _Outputs, progress.part(0.1, 1)).items():
            found[key] = outputs.values
            write_cached(_CACHE, key, {"logits": outputs.values})
    return [found[key] for key in named]


def _logits(trainer: Trainer, piece: _Piece, progress: Progress) -> _Outputs:
    return _Outputs(values=trainer.logits(*piece, progress))
