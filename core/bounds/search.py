"""The largest radius that the bounds prove."""

import math

import numpy as np

from core.bounds.margins import Margins
from core.bounds.propagate import Effort, Propagation
from core.bounds.region import Region

_TOLERANCE = 1.02
"""The search ends when a radius this much larger than the proved one is expected to fail."""
_FINE_TOLERANCE = 1.005
"""The same where no neuron needs a backward pass of its own, so that another try costs little."""
_FREE_STEPS = 5
"""The loss has jumps, where interpolation can stall. After this many tries, every second one is a bisection."""
_MOST_STEPS = 30
_COSTLY = 3.5e9
"""Where ranges take this many multiply-adds, estimating them first began to save time on the benchmark's networks."""
_NEAR = 0.3
"""Estimates stop at a log(loss) this close to 0, since their own error is about as large as what is left."""
_ABOVE = 1.02
"""Starting just above the estimate pays, since the ranges of a try that fails serve all the later ones."""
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
    tangent = _root(propagation.tangent(region), region, min(reach, _LARGEST), 1 + 1e-6 if plan.is_linear else 1.05)
    radius = tangent
    if tangent > 0 and not plan.is_linear:
        # The first try is a guess from the distance to the tangent's boundary, fitted by eye to the samples.
        first = min(tangent * (0.4 if plan.pools else 0.55), 0.05 * reach, limit)
        if plan.range_cost(region.norm) > _COSTLY:
            first = min(_ABOVE * _search(propagation, region, tangent, first, limit, "estimate"), limit) or first
        radius = _search(propagation, region, tangent, first, limit, "full")
    return upper if radius >= reach else min(radius, upper)


def holds_within(propagation: Propagation, region: Region, eps: float) -> bool:
    """Whether this one radius is proved. The cheaper ways to an answer go first."""
    if not bool((propagation.lead > 0).all()):
        return False
    ball = region.within(max(eps, 1 / _LARGEST))
    if propagation.loss(ball, effort="intervals")[0] < 1:
        return True
    costly = propagation.plan.range_cost(region.norm) > _COSTLY
    if costly and propagation.loss(ball, effort="estimate")[0] > _HOPELESS:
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


def _search(
    propagation: Propagation, region: Region, tangent: float, eps: float, limit: float, effort: Effort
) -> float:
    """Try radii from `eps` on, each where the earlier ones point to, keeping between the proved and the failed."""
    proved, failed, outer = 0.0, math.inf, None
    tried: dict[float, float] = {}
    tolerance = _TOLERANCE if propagation.plan.range_cost(region.norm) > 0 else _FINE_TOLERANCE
    for _ in range(_MOST_STEPS):
        loss, ranges = propagation.loss(region.within(eps), outer if effort == "full" else None, effort)
        if loss < 1:
            proved = eps
        else:
            failed, outer = eps, ranges
        tried[eps] = math.log(min(max(loss, 1e-9), 1e30))
        guess = _crossing(tried, tangent)
        if effort == "estimate" and abs(tried[eps]) < _NEAR:
            return guess
        close = tolerance**-4 < loss < 1 and proved <= guess <= proved * tolerance
        if close or proved >= limit or failed <= proved * tolerance:
            break
        # Aiming a little short makes the last try a proof.
        eps = min(guess / tolerance**0.5, limit)
        stalled = len(tried) > _FREE_STEPS and len(tried) % 2 == 0
        if proved and failed < math.inf and (stalled or not proved < guess < failed):
            eps = math.sqrt(proved * failed)
        elif not proved and len(tried) > _FREE_STEPS:
            # Far above the answer the loss can be flat, and then it points nowhere.
            eps = failed / 4 ** (len(tried) - _FREE_STEPS)
        elif guess >= failed:
            eps = failed / 2
        elif guess <= proved:
            eps = min(2 * proved, limit)
        else:
            eps = min(max(eps, proved * tolerance**0.5), failed / tolerance**0.5, limit)
    return proved


def _crossing(tried: dict[float, float], tangent: float) -> float:
    """The radius at which the curve through the tries, eps → log(loss), is expected to reach a loss of 1.

    The tangent's loss is about eps / tangent. The logarithm of what the bounds add to that starts at 0 and grows
    almost in proportion to eps, so its rate is drawn as a line through the two tries whose losses are nearest to 1.
    """
    nearest = sorted(tried, key=lambda eps: abs(tried[eps]))[:2]
    rates = [(tried[eps] - math.log(eps / tangent)) / eps for eps in nearest]
    if len(nearest) == 1:
        rate, growth = max(rates[0], 0), 0.0
    else:
        rate, growth = rates[0], (rates[1] - rates[0]) / (nearest[1] - nearest[0])
    radii = nearest[0] * np.geomspace(1 / 8, 8, 4001)
    fails = np.log(radii / tangent) + radii * (rate + growth * (radii - nearest[0])) >= 0
    return float(radii[max(int(fails.argmax()) - 1, 0)] if fails.any() else radii[-1])
