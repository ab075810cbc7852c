"""When a proof is made, and the proof in the units that changes are measured in."""

from torch import Tensor

from core.bounds.api import NoProof
from core.robustness.config import PRESETS
from core.robustness.context import ScoringContext

_ONE_SECOND = 2e10
"""In the units of `Prover.cost`, on one core."""
_SECONDS_AN_INPUT = {"quick": 0.5, "standard": 5, "thorough": 30, "paper": 300}
"""What a proof may take. Round figures, chosen so that the sample CNNs are proved at `standard`, at a budget too."""
_SECONDS_A_RUN = 30
"""Proofs that take no longer than this together are made at any preset: the sample CNNs, for 20 inputs."""
_AT_A_BUDGET = 0.1
"""The share of that allowed at a budget, where there are hundreds of inputs and no sampling to wait for."""
_GPU_GAIN = 10
"""A guess: it has not been measured."""


def why_no_proof(context: ScoringContext, count: int) -> str:
    """A sentence for the user, or "" if `count` inputs will be proved."""
    config = context.config
    if config.proof == "never":
        return "No proof was asked for."
    try:
        seconds = context.prover.cost(config.norm) / _ONE_SECOND
    except NoProof as reason:
        return f"There is no proof. {reason}"
    if context.device.type == "cuda":
        seconds /= _GPU_GAIN
    if config.eps:
        seconds /= 3
    share = _AT_A_BUDGET if config.eps else 1
    enough = [preset for preset in PRESETS if seconds <= share * _SECONDS_AN_INPUT[preset]]
    if config.proof == "always" or config.preset in enough or count * seconds <= share * _SECONDS_A_RUN:
        return ""
    remedy = f"--preset {enough[0]} or --proof always" if enough and not config.eps else "--proof always"
    return (
        f"There is no proof: it would take roughly {_roughly(seconds)} an input, more than the {config.preset} "
        f"preset allows. To wait for it, use {remedy}."
    )


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:,.0f} hours"


def proved_radii(
    context: ScoringContext, inputs: Tensor, classes: Tensor, targets: Tensor | None, upper: Tensor
) -> list[float]:
    """For `inputs` in the user's units. No radius exceeds the distance `upper` (B,) of a known example."""
    limit = upper.where(upper.isfinite(), 100 * context.radius)
    scale = _scale(context)
    return context.prover.radii(
        inputs, classes, context.config.norm, targets=targets, upper=limit, scale=scale
    ).tolist()


def proved_within(context: ScoringContext, inputs: Tensor, classes: Tensor, eps: float) -> Tensor:
    """(B,) whether no change of at most `eps` takes each of `inputs`, in the user's units, out of its class."""
    return context.prover.holds(inputs, classes, context.config.norm, eps, scale=_scale(context))


def _scale(context: ScoringContext) -> Tensor | None:
    """A table's ranges and steps are not used. A proof for all rows nearby holds for the allowed ones too."""
    return None if context.space is None else context.space.free / context.space.weights
