"""The reverse Weibull law G(y) = exp(−((a − y)/b)^k) for y < a, fitted to many rows of maxima at once."""

from typing import NamedTuple

import numpy as np

MIN_SHAPE, MAX_SHAPE = 1.0, 10.0
"""Below 1 the likelihood has no maximum. Above 10 the law can hardly be told from Gumbel's, which has no endpoint,
so the estimate would run away on noise."""

_HALF_CHI_SQUARED = 1.92
"""The loss of log-likelihood that bounds a 95% interval in a large sample."""

_LOG_GAPS = np.linspace(np.log(1e-4), np.log(20), 8)
"""Trial distances from the largest sample to the endpoint, in standard deviations. Shape 10 puts it near 7."""


class Weibull(NamedTuple):
    location: np.ndarray
    """The endpoint a."""
    scale: np.ndarray
    shape: np.ndarray

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.exp(-(self._reduced(y) ** self.shape))

    def density(self, y: np.ndarray) -> np.ndarray:
        return self.shape / self.scale * self._reduced(y) ** (self.shape - 1) * self.cdf(y) * (y <= self.location)

    def quantile(self, probability: np.ndarray) -> np.ndarray:
        return self.location - self.scale * (-np.log(probability)) ** (1 / self.shape)

    def _reduced(self, y: np.ndarray) -> np.ndarray:
        return np.maximum(self.location - y, 0) / self.scale


def has_spread(maxima: np.ndarray) -> np.ndarray:
    """(..., n) -> (...). If most batches reach the same top value, the model is locally linear: that value is L."""
    top = maxima.max(-1, keepdims=True)
    return (maxima >= top - 1e-5 * np.abs(top)).mean(-1) <= 0.5


def fit(maxima: np.ndarray) -> Weibull:
    """Maximum likelihood for each row (..., n), which must vary. The parameters come back as (..., 1).

    For a given endpoint the best scale has a closed form and the best shape is a few Newton steps away. That leaves
    a search in one dimension: a grid over the endpoint, then bisection on the slope of this profile likelihood.
    """
    maxima = maxima.astype(np.float64)
    top, spread = maxima.max(-1, keepdims=True), maxima.std(-1, keepdims=True)
    depth = ((top - maxima) / spread).astype(np.float32)
    grid = _LOG_GAPS.astype(np.float32).reshape(-1, *[1] * depth.ndim)
    log_gap = grid.ravel()[_profile(depth, grid).likelihood.argmax(0)]
    step = float(_LOG_GAPS[1] - _LOG_GAPS[0])
    for _ in range(11):
        step /= 2
        log_gap = log_gap + step * np.sign(_profile(depth, log_gap).slope)
    best = _profile(depth, log_gap)
    return Weibull(top + spread * np.exp(log_gap), spread * best.scale, best.shape.astype(np.float64))


class _Profile(NamedTuple):
    likelihood: np.ndarray
    slope: np.ndarray
    scale: np.ndarray
    shape: np.ndarray


def _profile(depth: np.ndarray, log_gap: np.ndarray) -> _Profile:
    """The mean log-likelihood of z = depth + gap under the best ordinary Weibull, and its derivative in the gap."""
    z = depth + np.exp(log_gap)
    logs = np.log(z)
    centre = _mean(logs)
    logs -= centre
    squares = logs * logs
    # log z has standard deviation π/(k√6), which gives a close first guess.
    shape = np.clip(1.2825 / np.sqrt(_mean(squares)), MIN_SHAPE, MAX_SHAPE)
    highest = logs.max(-1, keepdims=True)
    below = logs - highest
    for _ in range(3):
        weights = np.exp(shape * below)
        total = _mean(weights)
        first, second = _dot(weights, logs) / total, _dot(weights, squares) / total
        shape = np.clip(shape - (first - 1 / shape) / (second - first**2 + shape**-2), MIN_SHAPE, MAX_SHAPE)
    weights = np.exp(shape * below)
    total = _mean(weights)
    log_mean = np.log(total) + shape * highest
    inverse = 1 / z
    return _Profile(
        likelihood=np.log(shape) - centre - log_mean - 1,
        slope=(shape - 1) * _mean(inverse) - shape * _dot(weights, inverse) / total,
        scale=np.exp(centre + log_mean / shape),
        shape=shape,
    )


def _mean(values: np.ndarray) -> np.ndarray:
    return np.einsum("...i->...", values)[..., None] / values.shape[-1]


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", left, right)[..., None] / left.shape[-1]


def ks_distance(maxima: np.ndarray, law: Weibull) -> np.ndarray:
    """Kolmogorov and Smirnov's D for each row: the widest gap between the sample's distribution and the law's."""
    count = maxima.shape[-1]
    gaps = law.cdf(np.sort(maxima, -1)) - np.arange(count) / count
    return np.maximum(gaps.max(-1), 1 / count - gaps.min(-1))


def ks_p_value(distance: np.ndarray, count: int) -> np.ndarray:
    """The paper's p-value. It is too kind, since the law was fitted to the same sample."""
    from scipy.stats import kstwo

    return kstwo.sf(distance, count)


class Bootstrap(NamedTuple):
    p_value: float
    low: float
    high: float
    """A 95% interval for the endpoint."""


def bootstrap(maxima: np.ndarray, law: Weibull, seed: int, repeats: int = 199) -> Bootstrap:
    """Refit samples drawn from the fitted law, for one row (n,).

    Their D's give an honest p-value. They also show how much less likely than the best endpoint the true one tends to
    be, and the interval holds every endpoint within that. (Percentiles of the refitted endpoints fall short: they
    held the truth in only half to four fifths of trials.)
    """
    samples = law.quantile(np.random.default_rng(seed).uniform(1e-12, 1, (repeats, len(maxima))))
    refits = fit(samples)
    worse = (ks_distance(samples, refits) >= ks_distance(maxima, law)).sum()
    shortfalls = _likelihood(samples, refits.location) - _likelihood(samples, law.location)
    allowed = max(np.quantile(shortfalls, 0.95), _HALF_CHI_SQUARED)
    endpoints = np.append(maxima.max() + maxima.std() * np.geomspace(1e-4, 40, 200), law.location)[:, None]
    likelihoods = _likelihood(maxima.astype(np.float64), endpoints)
    plausible = endpoints[likelihoods >= likelihoods[-1] - allowed]
    return Bootstrap((1 + worse) / (1 + repeats), plausible.min(), plausible.max())


def _likelihood(maxima: np.ndarray, endpoint: np.ndarray) -> np.ndarray:
    """The profile log-likelihood of an endpoint, up to a constant of the sample."""
    top, spread = maxima.max(-1, keepdims=True), maxima.std(-1, keepdims=True)
    log_gap = np.log(np.maximum((endpoint - top) / spread, 1e-9))
    return maxima.shape[-1] * _profile((top - maxima) / spread, log_gap).likelihood
