"""The calibrated test: does the suspect beat the references by more on hard private examples than on public ones?"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from core.base.progress import Progress
from core.ownership.config import DEFAULT_BUDGET, OwnershipConfig
from core.ownership.evidence import gather_evidence
from core.ownership.learners import confidence, margins
from core.ownership.pool import Pool, in_parts
from core.ownership.references import stand_in_logits
from core.ownership.result import Evidence
from core.ownership.statistics import Comparison, groups_of, permutation_test
from core.ownership.suspects import Suspect
from core.runs.spread import Spread

# These settings were chosen on Fashion-MNIST ("Thefts caught" in docs/figures.md), with no sweep on record. They
# affect the test's power, and never its validity.
MOST_TELLING = 0.4
"""Queries go where the references' confidence is nearest this. Far lower, the label itself is often wrong."""
STRATUM_SIZE = 20
POINTS_A_LEVEL = 4
"""Scores are rounded to multiples of this for the exact test. That adds under 1% to a typical variance."""
BANDS = ("Hardest", "Hard", "Fairly hard", "Least hard")


@dataclass(frozen=True)
class Calibration:
    """The queries and what to expect of them. It is fixed without regard to membership, which makes the test exact."""

    pool: Pool
    expected: np.ndarray
    """(N,) the references' mean confidence in each example's true class."""
    config: OwnershipConfig

    def queries(self) -> np.ndarray:
        """Positions in the pool, the most telling first. A third of the pool is kept to train the honest stand-in."""
        count = min(self.config.method_budget or DEFAULT_BUDGET, 2 * len(self.pool) // 3)
        return _most_telling_first(self.expected)[:count]

    def examine(self, suspect: Suspect) -> Evidence:
        """One query for each example."""
        if suspect.answers is not None:
            answers = suspect.answers
            order = _most_telling_first(self.expected[answers.positions])
            asked = answers.positions[order]
            suspect.queries += len(asked)
            return self._weigh(
                asked, torch.from_numpy(answers.values[order]), torch.from_numpy(self.pool.labels[asked])
            )
        asked = self.queries()
        parts = (suspect.examples(part) for part in in_parts(self.pool.data.take(asked)))
        replies, labels = zip(*((suspect.ask(x), y) for x, y in parts), strict=True)
        return self._weigh(asked, torch.cat(replies), torch.cat(labels))

    def examine_stand_ins(self, progress: Progress, spread: Spread) -> list[Evidence]:
        """The honest stand-in's evidence, then the guilty one's."""
        asked = self.queries()
        labels = torch.from_numpy(self.pool.labels[asked])
        found = stand_in_logits(self.pool, asked, self.config, progress, spread)
        return [self._weigh(asked, torch.from_numpy(logits), labels) for logits in found]

    def _weigh(self, asked: np.ndarray, replies: Tensor, labels: Tensor) -> Evidence:
        """score = 100·(sigmoid(margin / 2) − expected), with 1 or 0 for right or wrong where there are only labels."""
        if self.config.labels_only and replies.ndim == 2:
            replies = replies.argmax(1)
        labels_only = replies.ndim == 1
        seen = (replies == labels).float() if labels_only else confidence(margins(replies, labels))
        expected, is_private, classes = self.expected[asked], self.pool.is_private[asked], self.pool.labels[asked]
        scores = 100 * (seen.cpu().numpy() - expected)
        levels = np.rint(scores / POINTS_A_LEVEL).astype(int)

        def test(size: int) -> Comparison:
            strata = stratify(classes[:size], expected[:size])
            found = permutation_test(levels[:size], is_private[:size], strata, self.config.alpha)
            return found._replace(effect=found.effect * POINTS_A_LEVEL, half_width=found.half_width * POINTS_A_LEVEL)

        cells = np.full((len(asked), len(BANDS)), np.nan)
        ranks = stats.rankdata(expected, method="ordinal").astype(int) - 1
        cells[np.arange(len(asked)), ranks * len(BANDS) // len(asked)] = scores
        return gather_evidence(
            self.pool, asked, scores, test, cells, list(BANDS), queries=len(asked), labels_only=labels_only
        )


def _most_telling_first(expected: np.ndarray) -> np.ndarray:
    return np.argsort(np.abs(expected - MOST_TELLING), kind="stable")


def stratify(labels: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A number for each example, shared by about STRATUM_SIZE of the same class and nearly the same difficulty."""
    strata = np.empty(len(labels), int)
    for members in groups_of(labels):
        ranked = members[np.argsort(expected[members], kind="stable")]
        for stratum in np.array_split(ranked, max(1, len(ranked) // STRATUM_SIZE)):
            strata[stratum] = stratum[0]
    return strata
