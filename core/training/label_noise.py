"""How likely each label is to be wrong, from the probabilities of models that never saw the example.

The true class k of an example follows q = softmax(log p / temperature), and its label then slips to class j with
chance rate · confusion[k, j]. Errors of the models gather where they are unsure, and slips happen everywhere, which is
how the two are told apart. Nothing here imports PyTorch.
"""

from dataclasses import dataclass

import numpy as np

_TEMPERATURES = np.geomspace(1 / 8, 8, 37)
_RATES = np.linspace(0.02, 1, 40) ** 2
"""As shares of the highest rate at which each class's own label is still the commonest."""
_MOST_SLIPS = 0.7
# Chosen on the tuning sets that docs/figures.md names.
_CLEAN_PRIOR = 8.0
"""The log prior of a rate r is −_CLEAN_PRIOR · r, on a grid that is densest near zero."""
_TEMPERATURE_SPREAD = 0.5
"""The deviation of the log temperature's normal prior."""
_PAIR_PRIOR = 2.0
"""The shape of the gamma prior on how much more often than others one pair of classes is confused."""
_ROUNDS = 6
_NEGLIGIBLE = 1e-4


def soften(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """softmax(z / T), from p = softmax(z): p^(1/T), scaled to sum to 1. Classes are on axis 1."""
    logits = np.log(np.maximum(probabilities, 1e-30, dtype=np.float32)) / np.float32(temperature)
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


@dataclass(frozen=True)
class NoiseModel:
    """A small set fits many temperatures and rates about as well, so all are kept, each with its posterior weight."""

    weights: np.ndarray
    """(temperatures, rates), summing to 1."""
    confusion: np.ndarray
    """(K, K), with a zero diagonal. A row sums to 1 for a class that slips as often as the others."""

    @classmethod
    def fit(cls, out_of_fold: np.ndarray, labels: np.ndarray) -> "NoiseModel":
        """From probabilities (N, K) and the given labels (N,). Weights and confusion are estimated in turn."""
        classes = out_of_fold.shape[1]
        even = (1 - np.eye(classes)) / max(classes - 1, 1)
        model = cls(_weights(out_of_fold, labels, even), even)
        for _ in range(_ROUNDS):
            slips = np.zeros((classes, classes))
            np.add.at(slips.T, labels, model.posterior(out_of_fold, labels))
            sizes = slips.sum(1, keepdims=True)
            expected = (1 - np.trace(slips) / len(labels)) * sizes * even
            confusion = even * (slips + _PAIR_PRIOR) / (expected + _PAIR_PRIOR)
            model = cls(_weights(out_of_fold, labels, confusion), confusion)
        return model

    @property
    def temperature(self) -> float:
        return float(np.exp(self.weights.sum(1) @ np.log(_TEMPERATURES)))

    @property
    def rate(self) -> float:
        """The share of labels that slip, for a class that slips as often as the others."""
        return float(self.weights.sum(0) @ _rates(len(self.confusion)))

    def posterior(self, out_of_fold: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N, K) float32: P(true class k | example, given label y), proportional to q_k P(y | k)."""
        own = np.arange(len(labels)), labels
        rates = _rates(len(self.confusion))
        total = np.zeros(out_of_fold.shape, np.float32)
        for temperature, weights in zip(_TEMPERATURES, self.weights, strict=True):
            if weights.sum() < _NEGLIGIBLE:
                continue
            slipped, kept, evidence = _terms(soften(out_of_fold, temperature), labels, self.confusion)
            total += slipped * ((weights * rates / evidence).sum(1, keepdims=True))
            total[own] += (weights * kept / evidence).sum(1)
        return total / total.sum(1, keepdims=True)

    def chance_wrong(self, out_of_fold: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N,). The other classes are summed, since 1 − P(own) would round small chances to ties."""
        posterior = self.posterior(out_of_fold, labels).astype(np.float64)
        posterior[np.arange(len(labels)), labels] = 0
        return posterior.sum(1).clip(0, 1)


def _rates(classes: int) -> np.ndarray:
    return _MOST_SLIPS * (1 - 1 / max(classes, 2)) * _RATES


def _terms(q: np.ndarray, labels: np.ndarray, confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """q_k confusion[k, y] as (N, K); and for each rate, q_y P(y | y) and P(y | example), both as (N, rates)."""
    rates = _rates(len(confusion))
    slipped = q * confusion.T[labels].astype(np.float32)
    stays = np.maximum(1 - confusion.sum(1)[:, None] * rates, 1e-3)
    kept = q[np.arange(len(labels)), labels][:, None] * stays[labels]
    return slipped, kept, kept + slipped.sum(1, keepdims=True) * rates


def _weights(out_of_fold: np.ndarray, labels: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    fits = np.array(
        [np.log(_terms(soften(out_of_fold, each), labels, confusion)[2]).sum(0) for each in _TEMPERATURES],
    )
    fits -= _CLEAN_PRIOR * _rates(len(confusion)) + (np.log(_TEMPERATURES)[:, None] / _TEMPERATURE_SPREAD) ** 2 / 2
    weights = np.exp(fits - fits.max())
    return weights / weights.sum()
