"""The paper's pipeline: distances to the boundary, a regressor trained on the victim's, and a t-test on a suspect's."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.base.progress import Progress
from core.base.seeds import derive
from core.ownership import blind_walk, mingd
from core.ownership.config import METHOD_NAMES, Method, OwnershipConfig
from core.ownership.evidence import gather_evidence
from core.ownership.pool import Pool
from core.ownership.regressor import Regressor
from core.ownership.result import Evidence
from core.ownership.statistics import Comparison, welch_test
from core.ownership.suspects import Suspect

REGRESSOR_EXAMPLES = 250
"""A side, at most: a round number. They stay out of the test, which would otherwise accuse about one independent
model in ten."""
FEWEST_PAIRS = 10
"""The m of the paper's published p-values."""


class Embedding(NamedTuple):
    features: Tensor
    cells: np.ndarray
    columns: list[str]


def obstacle(method: Method, suspect: Suspect, victim: Suspect | None, config: OwnershipConfig) -> str | None:
    """Why this method cannot examine this suspect, if it cannot."""
    name = METHOD_NAMES[method]
    if method == "calibrated":
        return None
    if victim is None:
        return f"{name} needs your own model, given with --victim. The calibrated test does not."
    for model in (victim, suspect):
        if model.answers is not None:
            return f"{name} chooses each query from the last answer, so it cannot use {model.name}'s table of answers."
        if method == "mingd" and (model.model is None or config.labels_only):
            return f"MinGD needs the gradients of {model.name}, so it cannot work from answers or labels alone."
        if method == "mingd" and model.model and not model.model.has_gradients:
            return f"MinGD needs gradients, which {model.name} does not have. The calibrated test needs none."
    if method == "mingd" and len(suspect.class_names) != len(victim.class_names):
        return f"MinGD needs {suspect.name} to have as many classes as {victim.name}."
    least = 2 * FEWEST_PAIRS * _most_queries(method, victim)
    if (config.method_budget or least) < least:
        return f"{name} needs a budget of at least {least * len(config.methods):,} queries."
    return None


def _most_queries(method: Method, victim: Suspect) -> int:
    return blind_walk.MOST_QUERIES if method == "blind-walk" else mingd.most_queries(len(victim.class_names))


class PaperTest:
    """Building it measures the victim and trains the regressor, once for all suspects."""

    def __init__(
        self, method: Method, pool: Pool, victim: Suspect, config: OwnershipConfig, progress: Progress
    ) -> None:
        self.method, self.pool, self.config = method, pool, config
        generator = np.random.default_rng(derive(config.seed, 8))
        sides = [generator.permutation(np.flatnonzero(side)) for side in (pool.is_private, ~pool.is_private)]
        available = min(map(len, sides))
        pairs = np.stack([side[:available] for side in sides], 1)
        affordable = (config.method_budget or math.inf) / (2 * _most_queries(method, victim))
        tested = int(min(config.walk_samples, available // 2, affordable))
        self.asked = pairs[:tested].ravel()
        training = pairs[tested:][: min(REGRESSOR_EXAMPLES, 5 * tested)].ravel()
        self.step = 1.0
        if method == "blind-walk":
            x, y = victim.examples(pool.data.take(training[:32]))
            self.step = blind_walk.fitted_step(victim.label, x, y, self._unit(victim, x), _bounds(x), config.seed)
        features = self._embed(victim, training, progress).features
        self.regressor = Regressor(features, torch.from_numpy(pool.is_private[training]), derive(config.seed, 9))

    def examine(self, suspect: Suspect, progress: Progress) -> Evidence:
        before = suspect.queries
        features, cells, columns = self._embed(suspect, self.asked, progress)
        scores, is_private = self.regressor.scores(features).numpy(), self.pool.is_private[self.asked]

        def test(size: int) -> Comparison:
            return welch_test(scores[:size], is_private[:size], self.config.alpha)

        spent, labels_only = suspect.queries - before, self.method == "blind-walk"
        return gather_evidence(
            self.pool, self.asked, scores, test, cells, columns, queries=spent, labels_only=labels_only
        )

    def _unit(self, suspect: Suspect, x: Tensor) -> Tensor:
        """What counts as a distance of 1: black to white, or four standard deviations of each column."""
        if self.pool.data.is_images:
            return x.new_ones(())
        return 4 * suspect.examples(self.pool.data)[0].std(0).clamp_min(1e-12)

    def _embed(self, suspect: Suspect, positions: np.ndarray, progress: Progress) -> Embedding:
        x, y = suspect.examples(self.pool.data.take(positions))
        unit = self._unit(suspect, x)
        if self.method == "blind-walk":
            steps = blind_walk.blind_walk(suspect.label, x, y, self.step * unit, _bounds(x), self.config.seed, progress)
            steps = steps.float().cpu()
            return Embedding(steps.sort().values.log1p().flatten(1), steps.mean(2).numpy(), list(blind_walk.NOISES))
        distances, targets = mingd.mingd(suspect.differentiable, x, y, unit, _bounds(x), progress)
        return _by_distance(distances.cpu(), targets.cpu(), suspect.class_names)


def _bounds(x: Tensor) -> tuple[float, float]:
    return (0.0, 1.0) if x.ndim == 4 else (-math.inf, math.inf)


def _by_distance(distances: Tensor, targets: Tensor, class_names: tuple[str, ...]) -> Embedding:
    """Other classes are sorted, nearest first. The true class keeps its place, as it tells right from wrong."""
    ordered = torch.cat([distances[..., :1], distances[..., 1:].sort().values], 2)
    in_steps = ordered / torch.tensor(list(mingd.STEP_SIZES.values()))[:, None]
    euclidean = list(mingd.STEP_SIZES).index("2")
    if targets.shape[1] == len(class_names):
        cells, columns = distances[:, euclidean].gather(1, targets.argsort(1)), list(class_names)
    else:
        cells, columns = ordered[:, euclidean], ["Own", *(f"Other {rank}" for rank in range(1, targets.shape[1]))]
    return Embedding(in_steps.log1p().flatten(1), cells.numpy(), columns)
