"""Arithmetic on soft labels. Classes are on axis 1: (N, K) for images, (N, K, H, W) for pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

IGNORED = 255
"""A mask's value for pixels that have no label."""

# Chosen on the validation data that docs/figures.md names. There a senior teacher with these settings lowered the
# student's error by 0.5 to 2 points. No sweep of a single one is on record.
ENSEMBLE_WEIGHT, PIXEL_ENSEMBLE_WEIGHT = 0.2, 0.1
"""The fold teachers' share of a label. It is small for pixels, since teachers miss rare regions."""
SENIOR_WEIGHT, SENIOR_TEMPERATURE = 0.85, 3.0
"""The senior has seen every image, so what it knows beyond their labels shows only at a high temperature."""
CLEAN_PRIOR = 8
"""The noise model's log prior is −CLEAN_PRIOR · r. A round number, with no recorded tuning."""


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Labels (N,) or masks (N, H, W) as probabilities. An ignored pixel is zero for every class."""
    each = np.arange(classes).reshape(-1, *[1] * (labels.ndim - 1))
    return (labels[:, None] == each).astype(np.float32 if labels.ndim == 1 else np.float16)


def kinds_of(labels: np.ndarray) -> np.ndarray:
    """(N,): an image's class; or for masks, whether its labelled regions are absent, small or large."""
    if labels.ndim == 1:
        return labels
    return np.digitize(((labels > 0) & (labels < IGNORED)).mean((1, 2)), [1e-9, 0.02])


def soften(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """softmax(z / T), from p = softmax(z): p^(1/T), scaled to sum to 1."""
    logits = np.log(np.maximum(probabilities, 1e-30, dtype=np.float32)) / np.float32(temperature)
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def fuse(given: np.ndarray, teacher: np.ndarray, weight: float | np.ndarray) -> np.ndarray:
    """(1 - w) given + w teacher, with one w for all or one an example. Ignored pixels stay ignored."""
    share = np.asarray(weight, np.float32).reshape(-1, *[1] * (given.ndim - 1))
    return ((1 - share) * given + share * teacher * given.sum(1, keepdims=True)).astype(given.dtype)


def beta_weights(mean: float, count: int, seed: int) -> np.ndarray:
    """Draws from Beta(10 m, 10 (1 - m)), which is Beta(3, 7) for the paper's weights of 0.3 and 0.7."""
    if mean in (0, 1):
        return np.full(count, mean)
    return np.random.default_rng(seed).beta(10 * mean, 10 * (1 - mean), count)


def plant_wrong_labels(labels: np.ndarray, among: np.ndarray, share: float, classes: int, seed: int) -> np.ndarray:
    """A copy in which this share of the positions `among` have another class, drawn evenly."""
    random = np.random.default_rng(seed)
    chosen = random.choice(among, round(share * len(among)), replace=False)
    noisy = labels.copy()
    noisy[chosen] = (labels[chosen] + random.integers(1, classes, len(chosen))) % classes
    return noisy


@dataclass(frozen=True)
class NoiseModel:
    """The true class follows q = soften(teacher, temperature), and a share r of labels then slip to another class."""

    temperature: float
    rate: float

    @classmethod
    def fit(cls, teacher: np.ndarray, labels: np.ndarray) -> "NoiseModel":
        """Maximum likelihood on a grid, with P(given label y) = (1 - r) q_y + r (1 - q_y) / (K - 1).

        `teacher` (N, K) must be out of fold. Teachers that know nothing get a very high temperature and then fit every
        rate alike, so a mild prior, worth a few examples, favours clean labels.
        """
        others = teacher.shape[1] - 1
        temperatures = np.geomspace(1 / 16, 64, 61)
        rates = 0.7 * others / (others + 1) * np.linspace(0.02, 1, 50) ** 2
        fits = []
        for temperature in temperatures:
            agreement = soften(teacher, temperature)[np.arange(len(labels)), labels][:, None]
            fits.append(np.log((1 - rates) * agreement + rates * (1 - agreement) / others).sum(0) - CLEAN_PRIOR * rates)
        row, column = np.unravel_index(np.argmax(fits), (len(temperatures), len(rates)))
        return cls(float(temperatures[row]), float(rates[column]))

    def posterior(self, teacher: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N, K): P(true class k | image, given label y), proportional to q_k P(y | k)."""
        classes = teacher.shape[1]
        likelihood = np.where(one_hot(labels, classes), 1 - self.rate, self.rate / (classes - 1))
        joint = soften(teacher, self.temperature) * likelihood
        return (joint / joint.sum(1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class Teaching:
    """The given labels (N,) or (N, H, W), beside the teachers' probabilities for the same images."""

    given: np.ndarray
    out_of_fold: np.ndarray
    """The mean of the teachers that never saw the image."""
    ensemble: np.ndarray
    """The mean of all teachers."""
    training: np.ndarray
    """The positions of the training images. The other labels are for testing, so nothing is fitted to them."""
    seconds: float = 0.0
    senior: np.ndarray | None = None
    """(N, K): the probabilities of a wider teacher, which learnt all training images from the `weighed` labels."""
    senior_seconds: float = 0.0

    @cached_property
    def noise(self) -> NoiseModel:
        return NoiseModel.fit(self.out_of_fold[self.training], self.given[self.training])

    def belief(self, position: int) -> float:
        """q_y: the teachers' calibrated probability of one image's given label."""
        return float(soften(self.out_of_fold[position, None], self.noise.temperature)[0, self.given[position]])

    @cached_property
    def corrected(self) -> np.ndarray:
        """The given labels, corrected as far as the out-of-fold evidence warrants. Masks stay as given."""
        if self.given.ndim > 1:
            return one_hot(self.given, self.ensemble.shape[1])
        return self.noise.posterior(self.out_of_fold, self.given)

    def fused(self, weight: float | np.ndarray, temperature: float) -> np.ndarray:
        """The paper's labels."""
        return fuse(one_hot(self.given, self.ensemble.shape[1]), soften(self.out_of_fold, temperature), weight)

    def weighed(self, temperature: float = 1.0) -> np.ndarray:
        """The corrected labels, with a little of all the fold teachers' mean."""
        weight = PIXEL_ENSEMBLE_WEIGHT if self.given.ndim > 1 else ENSEMBLE_WEIGHT
        return fuse(self.corrected, soften(self.ensemble, temperature), weight)

    def improved(self, temperature: float) -> np.ndarray:
        """What the improved recipe's student learns from."""
        if self.senior is None:
            return self.weighed(temperature)
        return fuse(self.corrected, soften(self.senior, SENIOR_TEMPERATURE * temperature), SENIOR_WEIGHT)

    def doubt(self) -> np.ndarray:
        """(N,): the chance that a label is wrong, or the share of a mask's pixels that the teachers dispute."""
        if self.given.ndim > 1:
            return ((self.out_of_fold.argmax(1) != self.given) & (self.given != IGNORED)).mean((1, 2))
        return np.sum(self.corrected * (1 - one_hot(self.given, self.ensemble.shape[1])), 1)


def class_similarity(teacher: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(K, K): row i is the teachers' mean label for the examples given class i."""
    given = one_hot(labels, teacher.shape[1])
    return given.T @ teacher / np.maximum(given.sum(0), 1)[:, None]
