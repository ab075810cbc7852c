"""What the ownership lessons say. Each sentence and formula is made from the numbers on show."""

from collections.abc import Sequence

import numpy as np

from core.ownership.blind_walk import MOST_STEPS
from core.ownership.result import Check
from dashboard.ownership.toy import ALPHA, Gap
from dashboard.shared.formulas import in_order, latex, worked


def t_formula(gap: Gap) -> str:
    private, public, error, t = worked(
        lambda private, public, error: (private - public) / error, gap.private, gap.public, gap.error, digits=2
    )
    p = latex(gap.p_value, in_order(gap.p_value, ALPHA))
    return (
        r"t = \frac{\bar s_\text{private} - \bar s_\text{public}}{\text{standard error}}"
        rf" = \frac{{{private} - {public}}}{{{error}}} = {t} \qquad p = {p}"
    )


def verdict(gap: Gap) -> str:
    if gap.p_value < ALPHA:
        return f"Private points lie further from the boundary than luck explains (p is under {ALPHA}): used."
    if gap.private > gap.public:
        return (
            f"Private points lie further from the boundary, but luck could do that (p is over {ALPHA}): inconclusive."
        )
    return "Private points lie no further from the boundary than public ones: inconclusive."


def walks_of(side: str, steps: np.ndarray) -> str:
    """For the walks (R,) from one point."""
    if not steps.any():
        return f"The model gets the ringed {side} point wrong, so it scores zero."
    crossed = steps[steps <= MOST_STEPS]
    if not len(crossed):
        return f"From the ringed {side} point, none of {len(steps)} walks crosses within {MOST_STEPS} steps."
    count, mean = f"{len(crossed)} of {len(steps)}", crossed.mean()
    return f"From the ringed {side} point, {count} walks cross, at step {mean:.0f} on average."


def framing(gap: Gap, checks: Sequence[Check], share: float) -> str:
    accuses = gap.p_value < ALPHA
    if failed := [check for check in checks if not check.passed]:
        outcome = f"netassay withholds its verdict. {min(failed, key=lambda check: check.p_value or 0).reason}"
    elif not share:
        outcome = "The public set is fair, and the checks pass it."
    elif accuses:
        outcome = "The checks miss this flaw, which is why only a sealed random split is proof."
    else:
        outcome = "The checks do not notice the flaw either."
    alone = "accuses it" if accuses else "does not accuse it"
    return f"This model saw neither set, and the t-test alone {alone}. {outcome}"
