"""The calibrated test: is the suspect surer than the references lead one to expect, on private examples above all?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import special, stats

from core.models.pretrained.names import is_photographs
from core.ownership.config import DEFAULT_BUDGET, PHOTO_BUDGET, OwnershipConfig
from core.ownership.evidence import gather_evidence
from core.ownership.expectation import confidence, surprises
from core.ownership.learners import margins
from core.ownership.pool import Pool
from core.ownership.references import References, StandIns
from core.ownership.replies import understood
from core.ownership.result import Evidence
from core.ownership.statistics import Comparison, groups_of, permutation_test
from core.ownership.suspects import Suspect

# These settings affect power, and never validity. They were chosen on Fashion-MNIST, with no sweep on record.
MOST_TELLING = 0.4
"""Under a budget, queries go where the references' confidence is nearest this. Far lower, the label is often wrong."""
EASY_SHARE = 0.1
"""Of a budget. Only on easy examples can one see whether the answers were read rightly."""
STRATUM_SIZE = 20
LEVELS_A_DEVIATION = 4
"""Scores are rounded to so many steps a standard deviation for the exact test. That adds 0.5% to their variance."""
SMALLEST_LEVEL = 0.01
"""In points. Below this, scores differ only by rounding."""
BANDS = ("Hardest", "Hard", "Easy", "Easiest")


@dataclass(frozen=True)
class Calibration:
    """The queries and what to expect of them. It is fixed without regard to membership, which makes the test exact."""

    pool: Pool
    references: References
    config: OwnershipConfig

    @cached_property
    def expected(self) -> np.ndarray:
        """(N,): the confidence in each example's true class of the references that never saw it."""
        return special.expit(self.references.unseen / 2).mean(0)

    @cached_property
    def is_easy(self) -> np.ndarray:
        """(N,): the easier half of each class, where the references are right too."""
        easy = self.expected > 0.5
        for members in groups_of(self.pool.labels):
            easy[members] &= self.expected[members] >= np.median(self.expected[members])
        return easy

    def queries(self, *, for_model: bool = False) -> np.ndarray:
        """Positions in the pool, the most telling first. By default, a model at hand gets more than a remote one."""
        order = self._most_telling_first(np.arange(len(self.pool)))
        at_hand = PHOTO_BUDGET if is_photographs(self.pool.data.shape) else len(order)
        budget = self.config.method_budget or (at_hand if for_model else DEFAULT_BUDGET)
        if budget >= len(order):
            return order
        easy = np.flatnonzero(self.is_easy)
        turns = np.empty(len(easy), int)
        for members in groups_of(self.pool.labels[easy]):
            turns[members] = np.arange(len(members))
        kept = easy[np.argsort(turns, kind="stable")][: int(EASY_SHARE * budget)]
        return np.concatenate([order[~np.isin(order, kept)][: budget - len(kept)], kept])

    def examine(self, suspect: Suspect) -> Evidence:
        """One query for each example."""
        if suspect.answers is None:
            asked = self.queries(for_model=suspect.model is not None)
        else:
            asked = suspect.answers.positions
        asked = self._most_telling_first(asked)
        replies, labels = suspect.ask_about(self.pool, asked, self.is_easy[asked])
        clear = understood(replies)
        return self._weigh(asked[clear], replies[clear], labels[clear], queries=len(asked))

    def examine_stand_ins(self, stand_ins: StandIns) -> tuple[Evidence, Evidence]:
        """The honest stand-in's evidence, then the guilty one's."""
        asked = self.queries(for_model=True)
        unseen = asked[stand_ins.other_half[asked]]
        return (
            self._weigh(unseen, stand_ins.honest[unseen], self.pool.labels[unseen], len(unseen)),
            self._weigh(asked, stand_ins.guilty[asked], self.pool.labels[asked], len(asked)),
        )

    def _most_telling_first(self, positions: np.ndarray) -> np.ndarray:
        return positions[np.lexsort((positions, np.abs(self.expected[positions] - MOST_TELLING)))]

    def _weigh(self, asked: np.ndarray, replies: np.ndarray, labels: np.ndarray, queries: int) -> Evidence:
        """score = 100·(confidence − its expected value), with 1 or 0 for right or wrong where there are only labels."""
        if self.config.labels_only and replies.ndim == 2:
            replies = replies.argmax(1)
        labels_only = replies.ndim == 1
        if labels_only:
            observed = replies == labels
        else:
            observed = confidence(margins(torch.from_numpy(replies), torch.from_numpy(labels)).numpy())
        scores = 100 * surprises(observed.astype(float), self.references, self.pool.labels, asked)
        expected, is_private, classes = self.expected[asked], self.pool.is_private[asked], self.pool.labels[asked]
        step = max(scores.std() / LEVELS_A_DEVIATION, SMALLEST_LEVEL)
        levels = np.rint(scores / step).astype(int)

        def test(size: int) -> Comparison:
            strata = stratify(classes[:size], expected[:size])
            found = permutation_test(levels[:size], is_private[:size], strata, self.config.alpha)
            return found._replace(effect=found.effect * step, half_width=found.half_width * step)

        cells = np.full((len(asked), len(BANDS)), np.nan)
        ranks = stats.rankdata(expected, method="ordinal").astype(int) - 1
        cells[np.arange(len(asked)), ranks * len(BANDS) // len(asked)] = scores
        return gather_evidence(
            self.pool, asked, scores, test, cells, list(BANDS), queries=queries, labels_only=labels_only
        )


def stratify(labels: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A number for each example, shared by about STRATUM_SIZE of the same class and nearly the same difficulty."""
    strata = np.empty(len(labels), int)
    for members in groups_of(labels):
        ranked = members[np.argsort(expected[members], kind="stable")]
        for stratum in np.array_split(ranked, max(1, len(ranked) // STRATUM_SIZE)):
            strata[stratum] = stratum[0]
    return strata
