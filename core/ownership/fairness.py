"""Is the comparison fair? Every method blames the suspect for any gap between the sets, so there must be no other."""

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor

from core.ownership.config import CHECK_LEVEL, FEWEST_EXAMPLES, NO_SEAL
from core.ownership.pool import Pool, in_parts, shrink
from core.ownership.result import Check, SealStatus
from core.ownership.statistics import balance_test

MOST_SHARED = 0.01
"""Up to this share of the smaller set, shared examples are only left out. A round number, with no recorded tuning."""
COMPONENTS = 48
"""How many principal axes the test of content looks along. A round number, with no recorded tuning."""
_SAME_SOURCE = "Take both sets from one collection, at random: netassay split does that."


def check_seal_status(seal: SealStatus) -> list[Check]:
    if seal.state == "absent":
        return []
    remedy = (
        "Give the sets exactly as netassay split wrote them. If the seal belongs to other data, "
        f"set --seal to {NO_SEAL}."
    )
    return [Check(name="Seal matches", passed=seal.state == "matches", reason=seal.statement, remedy=remedy)]


def under_seal(checks: list[Check], seal: SealStatus) -> list[Check]:
    """A sealed split is known to be random. The test is then exact, whatever differences chance has left."""
    return [check.model_copy(update={"waived": seal.state == "matches" and not check.passed}) for check in checks]


def check_duplicates(pool: Pool) -> Check:
    smaller_side = min(pool.is_private.sum(), (~pool.is_private).sum())
    return Check(
        name="No shared examples",
        passed=bool(pool.shared_share <= MOST_SHARED and smaller_side >= FEWEST_EXAMPLES),
        reason=f"Examples are in both sets: {pool.shared:,}, or {pool.shared_share:.0%} of the smaller one.",
        remedy="The public set must hold nothing that was trained on. netassay split keeps copies on one side.",
    )


def check_looks(pool: Pool) -> list[Check]:
    """Two-sample tests on features that were computed blind to membership. All but the first are within classes."""

    def within_classes(features: np.ndarray) -> float:
        return balance_test(features, pool.is_private, pool.labels)

    classes = pool.labels[:, None] == np.unique(pool.labels)
    checks = [
        _check(
            "Same mix of classes",
            balance_test(classes, pool.is_private, np.zeros(len(pool))),
            "The two sets hold the classes in different proportions.",
            _SAME_SOURCE,
        ),
        _check(
            "Same content",
            within_classes(_content(pool.small)),
            f"The two sets differ in what their {'images show' if pool.data.is_images else 'columns hold'}.",
            _SAME_SOURCE,
        ),
    ]
    if pool.data.is_images and min(pool.data.shape[1:]) >= 3:
        texture = torch.cat([_texture(part.tensor()) for part in in_parts(pool.data)])
        reason = "One set's images are blurrier, noisier, brighter or otherwise processed differently."
        remedy = f"Resize, compress and save both sets in the same way. {_SAME_SOURCE}"
        checks.append(_check("Same image quality", within_classes(_ranks(texture.numpy())), reason, remedy))
    return checks


def check_difficulty(pool: Pool, reference_margins: np.ndarray) -> Check:
    """reference_margins (R, N): under references that never saw the example."""
    return _check(
        "Same difficulty",
        balance_test(_difficulty(reference_margins), pool.is_private, pool.labels),
        "One set is harder, or has more wrong labels, even for models that saw neither.",
        f"Label and clean both sets in the same way. {_SAME_SOURCE}",
    )


def check_stand_in(p_value: float) -> Check:
    reason = "An honest model, trained on data like the private set but on none of the queries, also looks guilty."
    return _check("Honest stand-in cleared", p_value, reason, _SAME_SOURCE)


def check_controls(p_value: float, alpha: float) -> Check:
    return Check(
        name="Your controls cleared",
        passed=p_value >= alpha,
        p_value=p_value,
        reason="A model that you listed as independent also looks guilty.",
        remedy=f"Make sure that it never saw the private data or a model trained on it. {_SAME_SOURCE}",
    )


def _check(name: str, p_value: float, reason: str, remedy: str) -> Check:
    return Check(name=name, passed=p_value >= CHECK_LEVEL, p_value=p_value, reason=reason, remedy=remedy)


def _difficulty(reference_margins: np.ndarray) -> np.ndarray:
    """The references' confidence, and a soft count of labels that they firmly reject, as they do wrong ones.

    "Firmly" is a margin under −5, a round number. "False accusations" in docs/figures.md shows what the checks catch.
    """
    margin = reference_margins.mean(0, dtype=float)
    return np.stack([special.expit(margin / 2), special.expit(-margin - 5)], axis=1)


def _content(small: Tensor) -> np.ndarray:
    """Where each example lies along the main axes of variation, and how far out."""
    values = _ranks(shrink(small, 8).flatten(1).numpy())
    axes = np.linalg.eigh(values.T @ values)[1][:, -COMPONENTS:] if values.shape[1] > COMPONENTS else None
    position = values if axes is None else values @ axes
    return np.concatenate([position, _ranks(np.abs(position))], axis=1)


def _texture(images: Tensor) -> Tensor:
    """(N, C, H, W) -> (N, C + 6): colour, contrast, edges, grain, grain for its edges, flat areas and extremes."""
    axes = (1, 2, 3)
    across, down = images.diff(dim=3), images.diff(dim=2)
    edges = across.abs().mean(axes) + down.abs().mean(axes)
    grain = across.diff(dim=2).abs().mean(axes)
    flat = (across.abs() < 1 / 510).float().mean(axes)
    extremes = ((images - 0.5).abs() > 0.498).float().mean(axes)
    measures = [images.std(axes), edges, grain, grain / edges.clamp_min(1e-9), flat, extremes]
    return torch.cat([images.mean((2, 3)), torch.stack(measures, 1)], 1)


def _ranks(features: np.ndarray) -> np.ndarray:
    """Each column as centred mid-ranks in (−½, ½), so that no outlier can sway a test."""
    return (stats.rankdata(features, axis=0) - 0.5) / len(features) - 0.5
