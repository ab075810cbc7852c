"""The largest radius that the bounds prove."""

import math

from core.bounds.margins import Margins
from core.bounds.propagate import Propagation
from core.bounds.region import Region

_TOLERANCE = 1.01
"""The search ends when a radius this much larger than the proved one is expected to fail."""
_SECANT_STEPS = 5
"""The loss has jumps, where the secant method can stall. After this many tries, every second one is a bisection."""
_MOST_STEPS = 30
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
        radius = _search(propagation, region, min(radius, limit) * (0.4 if plan.pools else 0.7), limit)
    return upper if radius >= reach else min(radius, upper)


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


def _search(propagation: Propagation, region: Region, eps: float, limit: float) -> float:
    """The secant method on log(loss) against log(eps), which is nearly straight, kept inside what is known."""
    proved, failed, outer = 0.0, math.inf, None
    tried: list[tuple[float, float]] = []
    for _ in range(_MOST_STEPS):
        loss, ranges = propagation.loss(region.within(eps), outer)
        if loss < 1:
            proved = eps
        else:
            failed, outer = eps, ranges
        tried.append((math.log(eps), math.log(min(max(loss, 1e-9), 1e30))))
        guess = _crossing(tried)
        close = _TOLERANCE**-4 < loss < 1 and proved <= guess <= proved * _TOLERANCE
        if close or proved >= limit or failed <= proved * _TOLERANCE:
            break
        # Aiming a little short makes the last try a proof.
        eps = min(guess / _TOLERANCE**0.4, limit)
        stalled = len(tried) > _SECANT_STEPS and len(tried) % 2 == 0
        if proved and failed < math.inf and (stalled or not proved < guess < failed):
            eps = math.sqrt(proved * failed)
        elif guess >= failed:
            eps = failed / 2
        elif guess <= proved:
            eps = min(2 * proved, limit)
        else:
            eps = min(max(eps, proved * _TOLERANCE**0.5), failed / _TOLERANCE**0.5, limit)
    return proved


def _crossing(tried: list[tuple[float, float]]) -> float:
    """The radius at which the line through the two best tries gives a loss of 1, within a factor of e² of the best.

    A first try has only a guess at the slope, fitted by eye to the sample networks. It affects the time, not the proof.
    """
    (x, y), *others = sorted(tried, key=lambda point: abs(point[1]))
    slope = 1.5 + max(y, 0) / 5
    if others and others[0][0] != x:
        slope = max((others[0][1] - y) / (others[0][0] - x), 0.1)
    return math.exp(x - max(-2, min(y / slope, 2)))
