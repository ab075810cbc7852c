"""How well students did, and whether a gap between two of them is more than chance."""

import numpy as np
from scipy import ndimage, stats

from core.augmentation.labels import IGNORED
from core.augmentation.result import Change, Score

RESAMPLES = 300
"""Enough to give a standard deviation to about 4%, which is 1 / √(2 · RESAMPLES)."""


def tally(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N, 2, K): each image's share of a measure's numerators and denominators.

    For classes (N,) they are mistakes and images, with K = 1. For masks they are each class's intersection and union.
    """
    predicted = probabilities.argmax(1)
    if truth.ndim == 1:
        return np.stack([predicted != truth, np.ones(len(truth))], 1)[..., None]
    labelled = truth != IGNORED
    counts = []
    # A class that the test masks lack is left out, so that every student is averaged over the same classes.
    for number in np.flatnonzero(np.bincount(truth[labelled])):
        guessed, true = (predicted == number) & labelled, truth == number
        counts.append([np.sum(guessed & true, (1, 2)), np.sum(guessed | true, (1, 2))])
    return np.transpose(counts, (2, 1, 0)).astype(np.float64)


def percent(totals: np.ndarray) -> np.ndarray:
    """Top-1 error or mIoU, from tallies summed over images: (..., 2, K) -> (...)."""
    hits, chances = totals[..., 0, :], totals[..., 1, :]
    return 100 * (hits / np.maximum(chances, 1)).sum(-1) / np.maximum((chances > 0).sum(-1), 1)


def region_overlap(tallies: np.ndarray, truth: np.ndarray) -> float | None:
    """mIoU without the background, which a model that finds nothing gets nearly all right. None without regions."""
    totals = tallies.sum(0)[:, 1:] if (truth == 0).any() else tallies.sum(0)
    return float(percent(totals)) if totals.size else None


def change(before: np.ndarray, after: np.ndarray) -> Change:
    """From whether, or how often, each of the same N images is answered rightly: (N,) each."""
    gains = 100 * (after.astype(np.float64) - before)
    margin = stats.norm.ppf(0.975) * gains.std() / len(gains) ** 0.5
    return Change(before=100 * before.mean(), after=100 * after.mean(), margin=margin, images=len(gains))


def top5_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    likeliest = np.argpartition(-probabilities, 4, axis=1)[:, :5]
    return 100 * float((likeliest != truth[:, None]).all(1).mean())


def regions_found(predicted: np.ndarray, truth: np.ndarray) -> float | None:
    """The share of connected true regions, background aside, that a predicted region of their class touches."""
    found = total = 0
    for guess, mask in zip(predicted, truth, strict=True):
        for number in np.setdiff1d(mask, [0, IGNORED]):
            regions, count = ndimage.label(mask == number, np.ones((3, 3)))
            found += int(np.count_nonzero(np.unique(regions[guess == number])))
            total += count
    return 100 * found / total if total else None


def score(values: list[float]) -> Score:
    count = len(values)
    interval = float(stats.t.ppf(0.975, count - 1) * np.std(values, ddof=1) / count**0.5) if count > 1 else None
    return Score(values=values, interval=interval)


def noise_margins(tallies: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray | None:
    """(A, A): the 95% margin of the gap between two arms' means, from tallies (A, repeats, N, 2, K).

    Two kinds of luck add in quadrature. That of training is the residual of arms by repeats, since a repeat's arms
    share a seed (Fisher's least significant difference). That of the test set is a bootstrap of its images, or groups.
    """
    arms, repeats, images = tallies.shape[:3]
    if arms < 2 or repeats < 2:
        return None
    values = percent(tallies.sum(2))
    residuals = values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()
    freedom = (arms - 1) * (repeats - 1)
    training = stats.t.ppf(0.975, freedom) * np.sqrt(2 * np.sum(residuals**2) / freedom / repeats)

    group_of = np.arange(images) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = group_of.max() + 1
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)[:, group_of]
    resampled = percent(np.tensordot(draws.astype(np.float64), tallies, (1, 2))).mean(2)
    testing = stats.norm.ppf(0.975) * (resampled[:, :, None] - resampled[:, None]).std(0)
    return np.hypot(training, testing)
