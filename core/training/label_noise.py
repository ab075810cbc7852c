"""How likely each label is to be wrong, from the probabilities p of models that never saw the example.

An example's true class k follows q = softmax(log p / temperature). Its label then slips to class j, against staying,
at odds of rate · confusion[k, j] · lure_j, where lure_j ∝ p_j ^ resemblance: people slip towards what the example looks
like. Errors of the models occur only where they are unsure, and slips occur everywhere, which tells the two apart.
Nothing here imports PyTorch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

_TEMPERATURES = np.geomspace(1 / 6, 6, 25)
_RATES = np.linspace(0.02, 1, 30) ** 2
"""Odds. The grid is itself a prior that favours clean labels, being densest near zero."""
_ROUNDS = 4
_VALUES_TOGETHER = 2**21
# Chosen on the tuning sets that docs/figures.md names.
_CLEAN_PRIOR = 8.0
"""The log prior of a rate is −_CLEAN_PRIOR · rate."""
_TEMPERATURE_SPREAD = 0.35
"""The deviation of the log temperature's normal prior."""
_PAIR_PRIOR = 2.0
"""The shape of the gamma prior on how much more often than others one pair of classes is confused."""
_RESEMBLANCES = np.linspace(0, 0.6, 13)
_USUAL_RESEMBLANCE, _RESEMBLANCE_SPREAD = 0.15, 0.12
"""A normal prior on that grid."""
_LEAST_RESEMBLANCE, _MOST_PLAIN_RESEMBLANCE, _MOST_RESEMBLANCE = 0.02, 0.08, 0.35
_SURE, _SURE_SHARE = 0.95, 0.5
"""Models have their full `strength` if they give this probability to one class for this share of the examples."""
_WEAK_PRIOR = 0.15
"""Added to _CLEAN_PRIOR for each example, times (1 − strength)². Weak models' own errors would pass for slips."""
_FULL_LIFT, _LIFT_PRIOR = 0.5, 3
"""Models have their full `skill` at this lift. So many guesses are added to each class's predictions."""
_UNSKILLED_PRIOR = 200.0
"""Added to _CLEAN_PRIOR, times (1 − skill)². Models that guess the commonest class would blame all the others."""
_LEAST_LURE = 0.05
"""No class is out of a slip's reach, however little an example resembles it."""


def soften(probabilities: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """softmax(z / T), from p = softmax(z): p^(1/T), scaled to sum to 1. Classes are on axis 1."""
    logits = _log(probabilities) / np.asarray(temperature, np.float32)
    powers = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -60))
    return powers / powers.sum(1, keepdims=True)


@dataclass(frozen=True)
class NoiseModel:
    """A small set fits many temperatures and rates about as well, so all are kept, each with its posterior weight."""

    weights: np.ndarray
    """(temperatures, rates), summing to 1."""
    confusion: np.ndarray
    """(K, K), with a zero diagonal. A row sums to 1 for a class that slips as often as the others."""
    resemblance: float
    usual_lure: float
    """The mean of p_j ^ resemblance, scaled to sum to 1, over the classes but the likeliest."""

    @classmethod
    def fit(cls, out_of_fold: np.ndarray, labels: np.ndarray, *, sees_as_people: bool = True) -> "NoiseModel":
        """From probabilities (N, K) and the given labels (N,). Weights and confusion are estimated in turn.

        sees_as_people: whether the models' runner-up is what a person would take the example for. That of a head on
        pixels or edges is more often just its own error.
        """
        classes = out_of_fold.shape[1]
        others = max(classes - 1, 1)
        even = (1 - np.eye(classes)) / others
        most = _MOST_RESEMBLANCE if sees_as_people else _MOST_PLAIN_RESEMBLANCE
        resemblance = float(np.clip(_resemblance(out_of_fold, labels), _LEAST_RESEMBLANCE, most))
        usual_lure = max(float(1 - soften(out_of_fold, 1 / resemblance).max(1).mean()) / others, 1e-6)
        model = cls(np.empty(0), even, resemblance, usual_lure)._weighed(out_of_fold, labels)
        lures = model._lures(out_of_fold)
        for _ in range(_ROUNDS):
            posterior = model.posterior(out_of_fold, labels)
            slips = np.zeros((classes, classes))
            np.add.at(slips.T, labels, posterior)
            np.fill_diagonal(slips, 0)
            expected = (posterior.T @ lures) * even
            expected *= slips.sum() / max(expected.sum(), 1e-12)
            confusion = even * (slips + _PAIR_PRIOR) / (expected + _PAIR_PRIOR)
            model = replace(model, confusion=confusion)._weighed(out_of_fold, labels)
        return model

    @property
    def temperature(self) -> float:
        return float(np.exp(self.weights.sum(1) @ np.log(_TEMPERATURES)))

    @property
    def rate(self) -> float:
        """The chance that a typical example's label slips."""
        return float(self.weights.sum(0) @ (_RATES / (1 + _RATES)))

    def posterior(self, out_of_fold: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N, K) float32: P(true class k | example, given label y), proportional to q_k P(y | k, example)."""
        pieces = []
        for q, likelihood in self._terms(out_of_fold, labels):
            shares = self.weights.astype(np.float32) / (q @ likelihood)
            pieces.append(((q.transpose(0, 2, 1) @ shares) * likelihood).sum(2))
        posterior = np.concatenate(pieces)
        return posterior / posterior.sum(1, keepdims=True)

    def chance_wrong(self, out_of_fold: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N,)."""
        return chance_wrong(self.posterior(out_of_fold, labels), labels)

    def _lures(self, out_of_fold: np.ndarray) -> np.ndarray:
        return _LEAST_LURE + soften(out_of_fold, 1 / self.resemblance) / np.float32(self.usual_lure)

    def _terms(self, out_of_fold: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For n examples at a time: q as (n, temperatures, K), and P(y | k, example) as (n, K, rates)."""
        rates, confusion = _RATES.astype(np.float32), self.confusion.astype(np.float32)
        step = max(1, _VALUES_TOGETHER // (len(confusion) * len(rates)))
        for start in range(0, len(labels), step):
            p, given = out_of_fold[start : start + step], labels[start : start + step]
            own, lures = (np.arange(len(given)), given), self._lures(p)
            odds = (confusion.T[given] * lures[own][:, None])[..., None] * rates
            odds[own] = 1
            q = soften(p[:, :, None], _TEMPERATURES).transpose(0, 2, 1)
            yield q, odds / (1 + (lures @ confusion.T)[..., None] * rates)

    def _weighed(self, out_of_fold: np.ndarray, labels: np.ndarray) -> "NoiseModel":
        prior = _CLEAN_PRIOR + _WEAK_PRIOR * len(labels) * (1 - strength(out_of_fold)) ** 2
        prior += _UNSKILLED_PRIOR * (1 - skill(out_of_fold, labels)) ** 2
        fits = -prior * _RATES - (np.log(_TEMPERATURES)[:, None] / _TEMPERATURE_SPREAD) ** 2 / 2
        for q, likelihood in self._terms(out_of_fold, labels):
            fits += _log(q @ likelihood).sum(0, dtype=np.float64)
        weights = np.exp(fits - fits.max())
        # float32 is very slow at numbers near its smallest.
        weights[weights < 1e-9] = 0
        return replace(self, weights=weights / weights.sum())


def chance_wrong(posterior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N,). The other classes are summed, since 1 − P(own) would round small chances to ties."""
    others = posterior.astype(np.float64)
    others[np.arange(len(labels)), labels] = 0
    return others.sum(1).clip(0, 1)


def strength(out_of_fold: np.ndarray) -> float:
    """From 0 to 1: how far the models are sure of enough examples for slips to show."""
    return min(1.0, float(np.mean(out_of_fold.max(1) >= _SURE)) / _SURE_SHARE)


def skill(out_of_fold: np.ndarray, labels: np.ndarray) -> float:
    """From 0 to 1: how far the models tell the classes apart at all, which their being sure does not show.

    A class's lift is (precision − its share of the labels) / (1 − that share). Wrong labels only scale it.
    """
    classes, predicted = out_of_fold.shape[1], out_of_fold.argmax(1)
    shares = np.bincount(labels, minlength=classes) / len(labels)
    hits, guesses = (np.bincount(each, minlength=classes) for each in (labels[predicted == labels], predicted))
    lifts = (hits - shares * guesses) / (guesses + _LIFT_PRIOR) / np.maximum(1 - shares, 1e-9)
    return float(np.clip(np.average(lifts, weights=np.sqrt(shares)) / _FULL_LIFT, 0, 1))


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-30, dtype=np.float32))


def _resemblance(out_of_fold: np.ndarray, labels: np.ndarray) -> float:
    """Where the models are sure, a label that differs has slipped. Did those go to the runners-up, or anywhere?"""
    likeliest = out_of_fold.argmax(1)
    slipped = np.flatnonzero((out_of_fold.max(1) >= _SURE) & (likeliest != labels))
    others, rows = np.maximum(out_of_fold[slipped], 1e-30), np.arange(len(slipped))
    fits = -(((_RESEMBLANCES - _USUAL_RESEMBLANCE) / _RESEMBLANCE_SPREAD) ** 2) / 2
    for place, resemblance in enumerate(_RESEMBLANCES):
        lures = others**resemblance
        lures[rows, likeliest[slipped]] = 0
        fits[place] += _log(lures[rows, labels[slipped]] / lures.sum(1)).sum()
    weights = np.exp(fits - fits.max())
    return float(weights @ _RESEMBLANCES / weights.sum()) * strength(out_of_fold)
