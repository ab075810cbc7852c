"""The largest radius that the bounds prove."""

import math

from scipy.interpolate import PchipInterpolator

from core.bounds.margins import Margins
from core.bounds.propagate import Effort, Propagation
from core.bounds.region import Region

_TOLERANCE = 1.008
"""The search ends when a radius this much larger than the proved one is expected to fail."""
_FREE_STEPS = 5
"""The loss has jumps, where interpolation can stall. After this many tries, every second one is a bisection."""
_MOST_STEPS = 30
_COSTLY = 7e9
"""From this many multiply-adds on, estimating first began to save time on the benchmark's networks."""
_HOPELESS = 3
"""An estimated loss above this is not worth the full work. Giving up is always sound."""
_LARGEST = 1e12
"""Stands for no limit. Its square is still a float32."""


def largest_radius(propagation: Propagation, region: Region, upper: float) -> float:
    """A proved radius of at most `upper`. It is infinite if every change that the bounds allow is proved harmless."""
    if upper <= 0 or not bool((propagation.lead > 0).all()):
        return 0.0
    reach = region.reach()
    limit = min(upper, reach, _LARGEST)
    plan = propagation.plan
    radius = _root(propagation.tangent(region), region, min(reach, _LARGEST), 1 + 1e-6 if plan.is_linear else 1.1)
    if radius > 0 and not plan.is_linear:
        # The first try is a guess from the distance to the tangent's boundary, fitted by eye to the samples.
        first = min(radius * (0.4 if plan.pools else 0.7), 0.05 * reach, limit)
        if plan.cost(region.norm) > _COSTLY:
            # Starting just above the answer pays, since the ranges of a try that fails serve all the later ones.
            first = min(1.05 * _search(propagation, region, first, limit, "estimate"), limit) or first
        radius = _search(propagation, region, first, limit, "full")
    return upper if radius >= reach else min(radius, upper)


def holds_within(propagation: Propagation, region: Region, eps: float) -> bool:
    """Whether this one radius is proved. The cheaper ways to an answer go first."""
    if not bool((propagation.lead > 0).all()):
        return False
    ball = region.within(max(eps, 1 / _LARGEST))
    if propagation.loss(ball, effort="intervals")[0] < 1:
        return True
    if propagation.plan.cost(region.norm) > _COSTLY and propagation.loss(ball, effort="estimate")[0] > _HOPELESS:
        return False
    return propagation.loss(ball)[0] < 1


def _root(margins: Margins, region: Region, limit: float, tolerance: float) -> float:
    """The largest radius up to `limit` that these margins prove, if they hold that far."""
    if limit == 0 or margins.losses(region.within(limit)).max() < 1:
        return limit
    low, high = limit * 1e-24, limit
    proved = 0.0
    while high > low * tolerance:
        middle = math.sqrt(low * high)
        if margins.losses(region.within(middle)).max() < 1:
            proved = low = middle
        else:
            high = middle
    return proved


def _search(propagation: Propagation, region: Region, eps: float, limit: float, effort: Effort) -> float:
    """Interpolate log(loss) against log(eps), which is nearly straight, keeping between the proved and the failed."""
    proved, failed, outer = 0.0, math.inf, None
    tried: dict[float, float] = {}
    tolerance = _TOLERANCE if effort == "full" else _TOLERANCE**6
    for _ in range(_MOST_STEPS):
        loss, ranges = propagation.loss(region.within(eps), outer if effort == "full" else None, effort)
        if loss < 1:
            proved = eps
        else:
            failed, outer = eps, ranges
        tried[math.log(eps)] = math.log(min(max(loss, 1e-9), 1e30))
        guess = _crossing(tried)
        close = tolerance**-4 < loss < 1 and proved <= guess <= proved * tolerance
        if close or proved >= limit or failed <= proved * tolerance:
            break
        # Aiming a little short makes the last try a proof.
        eps = min(guess / tolerance**0.4, limit)
        stalled = len(tried) > _FREE_STEPS and len(tried) % 2 == 0
        if proved and failed < math.inf and (stalled or not proved < guess < failed):
            eps = math.sqrt(proved * failed)
        elif guess >= failed:
            eps = failed / 2
        elif guess <= proved:
            eps = min(2 * proved, limit)
        else:
            eps = min(max(eps, proved * tolerance**0.5), failed / tolerance**0.5, limit)
    return proved


def _crossing(tried: dict[float, float]) -> float:
    """The radius at which the curve through the tries, log(eps) → log(loss), is expected to reach a loss of 1.

    A single try has only a guess at the slope, fitted by eye to the sample networks. It affects the time alone.
    """
    points = sorted(tried.items())
    if points[0][1] < 0 <= points[-1][1]:
        roots = PchipInterpolator(*zip(*points, strict=True), extrapolate=False).roots()
        return math.exp(roots[0] if len(roots) else points[-1][0])
    (x, y), *others = points[::-1] if points[-1][1] < 0 else points
    slope = max((others[0][1] - y) / (others[0][0] - x), 0.1) if others else 1.5 + max(y, 0) / 4
    return math.exp(x - max(-2, min(y / slope, 2)))
