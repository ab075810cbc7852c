"""Class probabilities for each example from heads that saw neither it nor its group. Nothing here imports PyTorch.

The head is kernel ridge regression on the labels. Its squared loss lets no single wrong label pull far, and leaving a
group out has a closed form, so there are no folds whose luck would matter on a small set.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from core.training.label_noise import NoiseModel

# Chosen on the tuning sets that docs/figures.md names.
_SHARPNESS = 2.0
"""The kernel is exp(−_SHARPNESS · distance² / 2)."""
_PENALTY = 0.7
_MOST_TOGETHER = 6000
"""A larger set is dealt at random into blocks of about this many, since a fit costs the cube of its size."""
_SCALES = np.geomspace(1, 200, 40)
_USUAL_SCALE = (12.0, 0.3)
"""A log-normal prior. In a small set, one plain mistake would otherwise be explained as well by an unsure head."""
_ROUGH_RATES = np.array([0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4])


def out_of_fold(
    features: np.ndarray, labels: np.ndarray, classes: int, groups: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """(N, K) float32, from features (N, D) such as a pretrained encoder's, and labels (N,).

    groups: (N,). Examples that share a number, such as copies, are left out together.
    The head learns twice: from the given labels, and then from those as the noise model corrects them.
    """
    centred = (features - features.mean(0)).astype(np.float32)
    directions = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    probabilities = np.empty((len(labels), classes), np.float32)
    for members, head in heads_for(directions, groups, seed):
        given = labels[members]
        first = as_probabilities(head.left_out(np.eye(classes, dtype=np.float32)[given]), given)
        corrected = NoiseModel.fit(first, given, sees_as_people=False).posterior(first, given)
        probabilities[members] = as_probabilities(head.left_out(corrected), given)
    return probabilities


def heads_for(points: np.ndarray, groups: np.ndarray | None, seed: int) -> Iterator[tuple[np.ndarray, "Head"]]:
    """The positions of each block of points (N, D), and its head. Their mean squared length should be about 1."""
    groups = np.arange(len(points)) if groups is None else np.unique(groups, return_inverse=True)[1]
    blocks = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % -(-len(points) // _MOST_TOGETHER)
    for block in np.unique(blocks):
        members = np.flatnonzero(blocks == block)
        yield members, Head(points[members], groups[members])


def as_probabilities(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Scores (N, K) are first stretched about the classes' shares by least squares: a small set's are shrunk more."""
    given = np.eye(scores.shape[1], dtype=np.float32)[labels]
    shares = given.mean(0)
    offsets = scores - shares
    slope = max(np.vdot(offsets, given - shares), 0) / (np.vdot(offsets, offsets) + 1e-9)
    stretched = shares + np.float32(slope) * offsets
    return softmax(np.float32(best_scale(stretched, labels, _USUAL_SCALE)) * stretched, 1)


def best_scale(scores: np.ndarray, labels: np.ndarray, usual: tuple[float, float]) -> float:
    """The c at which softmax(c · scores) best explains the labels, if a share of them slips to any class alike.

    usual: the median of c, and the deviation of its logarithm.
    """
    others = max(scores.shape[1] - 1, 1)
    fits = []
    for scale in _SCALES:
        own = softmax(np.float32(scale) * scores, 1)[np.arange(len(labels)), labels][:, None]
        fits.append(np.log((1 - _ROUGH_RATES) * own + _ROUGH_RATES * (1 - own) / others).sum(0).max())
    prior = -((np.log(_SCALES / usual[0]) / usual[1]) ** 2) / 2
    return float(_SCALES[np.argmax(fits + prior)])


class Head:
    """With A = kernel + penalty · I, the fit without group g predicts Y_g − (A⁻¹)_gg⁻¹ (A⁻¹ Y)_g for it."""

    def __init__(self, points: np.ndarray, groups: np.ndarray) -> None:
        system = points @ points.T
        halves = system.diagonal() / 2
        system -= halves
        system -= halves[:, None]
        np.exp(np.maximum(_SHARPNESS * system, -30), out=system)
        system[np.diag_indices_from(system)] += _PENALTY
        factor, _ = lapack.spotrf(system.T, overwrite_a=True)
        upper, _ = lapack.spotri(factor, overwrite_c=True)
        self._inverse = upper + np.triu(upper, 1).T
        order = np.argsort(groups, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        self._groups = [members for members in runs if len(members) > 1]

    def left_out(self, targets: np.ndarray) -> np.ndarray:
        """(N, K) scores from targets (N, K). Far from all other examples, they are the targets' mean."""
        weights = self._inverse @ (targets - targets.mean(0))
        residuals = weights / np.diag(self._inverse)[:, None]
        for members in self._groups:
            residuals[members] = np.linalg.solve(self._inverse[np.ix_(members, members)], weights[members])
        return targets - residuals
