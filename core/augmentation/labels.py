"""Arithmetic on soft labels. Classes are on axis 1: (N, K) for images, (N, K, H, W) for pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.training.label_noise import NoiseModel, soften

IGNORED = 255
"""A mask's value for pixels that have no label."""

# Chosen on the validation data that docs/figures.md names. There a senior teacher with these settings lowered the
# student's error by 0.5 to 2 points. No sweep of a single one is on record.
ENSEMBLE_WEIGHT, PIXEL_ENSEMBLE_WEIGHT = 0.2, 0.1
"""The fold teachers' share of a label. It is small for pixels, since teachers miss rare regions."""
SENIOR_WEIGHT, SENIOR_TEMPERATURE = 0.85, 3.0
"""The senior has seen every image, so what it knows beyond their labels shows only at a high temperature."""
_USUAL_SCALE = (10.0, 0.7)
"""For `best_scale`, in the middle of its grid: a network's logits are usually right to within a factor of two."""


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Labels (N,) or masks (N, H, W) as probabilities. An ignored pixel is zero for every class."""
    each = np.arange(classes).reshape(-1, *[1] * (labels.ndim - 1))
    return (labels[:, None] == each).astype(np.float32 if labels.ndim == 1 else np.float16)


def kinds_of(labels: np.ndarray) -> np.ndarray:
    """(N,): an image's class; or for masks, whether its labelled regions are absent, small or large."""
    if labels.ndim == 1:
        return labels
    return np.digitize(((labels > 0) & (labels < IGNORED)).mean((1, 2)), [1e-9, 0.02])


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
class Teaching:
    """The given labels (N,) or (N, H, W), beside the teachers' probabilities for the same images."""

    given: np.ndarray
    out_of_fold: np.ndarray
    """The mean of the teachers that never saw the image."""
    ensemble: np.ndarray
    """The mean of all fold teachers, or the pretrained teacher of all training images."""
    training: np.ndarray
    """The positions of the training images. The other labels are for testing, so nothing is fitted to them."""
    seconds: float = 0.0
    senior: np.ndarray | None = None
    """(N, K): the probabilities of a wider teacher, which learnt all training images from the `weighed` labels."""
    head: dict[str, np.ndarray] | None = None
    """The weights of a pretrained teacher's head, which can label images that it has not seen."""
    is_pretrained: bool = False
    """Whether `out_of_fold` is from heads on a pretrained encoder."""
    sees_as_people: bool = False
    """See `NoiseModel.fit`."""

    @cached_property
    def calibrated(self) -> np.ndarray:
        """`out_of_fold` as chances of the true class. Networks that learn from wrong labels are too unsure of it."""
        if self.is_pretrained:
            return self.out_of_fold
        # It brings in SciPy, which the first page does without.
        from core.training.heads import best_scale

        scores = np.log(np.maximum(self.out_of_fold[self.training], 1e-30)) / _USUAL_SCALE[0]
        return soften(self.out_of_fold, _USUAL_SCALE[0] / best_scale(scores, self.given[self.training], _USUAL_SCALE))

    @cached_property
    def noise(self) -> NoiseModel:
        out_of_fold, given = self.calibrated[self.training], self.given[self.training]
        return NoiseModel.fit(out_of_fold, given, sees_as_people=self.sees_as_people)

    def belief(self, position: int) -> float:
        """q_y: the teachers' calibrated probability of one image's given label."""
        return float(soften(self.calibrated[position, None], self.noise.temperature)[0, self.given[position]])

    @cached_property
    def corrected(self) -> np.ndarray:
        """The given labels, corrected as far as the out-of-fold evidence warrants. Masks stay as given."""
        if self.given.ndim > 1:
            return one_hot(self.given, self.ensemble.shape[1])
        return self.noise.posterior(self.calibrated, self.given)

    def fused(self, weight: float | np.ndarray, temperature: float) -> np.ndarray:
        """The paper's labels."""
        return fuse(one_hot(self.given, self.ensemble.shape[1]), soften(self.out_of_fold, temperature), weight)

    def weighed(self, temperature: float = 1.0) -> np.ndarray:
        """The corrected labels, with a little of the `ensemble`."""
        return fuse(self.corrected, soften(self.ensemble, temperature), self._ensemble_weight)

    @property
    def _ensemble_weight(self) -> float:
        return PIXEL_ENSEMBLE_WEIGHT if self.given.ndim > 1 else ENSEMBLE_WEIGHT

    @cached_property
    def guidance(self) -> tuple[np.ndarray, float]:
        """What the improved recipe mixes into the corrected labels at temperature 1, and its share."""
        if self.senior is None:
            return self.ensemble, self._ensemble_weight
        return soften(self.senior, SENIOR_TEMPERATURE), SENIOR_WEIGHT

    def improved(self, temperature: float) -> np.ndarray:
        """What the improved recipe's student learns from."""
        guide, weight = self.guidance
        return fuse(self.corrected, soften(guide, temperature), weight)

    def doubt(self) -> np.ndarray:
        """(N,): the chance that a label is wrong, or the share of a mask's pixels that the teachers dispute."""
        if self.given.ndim > 1:
            return ((self.out_of_fold.argmax(1) != self.given) & (self.given != IGNORED)).mean((1, 2))
        return self.noise.chance_wrong(self.calibrated, self.given)


def class_similarity(teacher: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(K, K): row i is the teachers' mean label for the examples given class i."""
    given = one_hot(labels, teacher.shape[1])
    return given.T @ teacher / np.maximum(given.sum(0), 1)[:, None]
