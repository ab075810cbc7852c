"""The formulas of the augmentation lessons, made from the numbers on show."""

import numpy as np

from dashboard.shared.formulas import worked


def softening_formula(teacher: np.ndarray, given: int, temperature: float) -> str:
    """For a teacher's probabilities (K,), and the class that the data gave."""
    own, total, share = worked(
        lambda own, total: own ** (1 / temperature) / total,
        float(teacher[given]),
        float(np.sum(teacher.astype(float) ** (1 / temperature))),
    )
    return (
        rf"t = \frac{{p^{{1/T}}}}{{\sum_k p_k^{{1/T}}}} = \frac{{({own})^{{1/{temperature:g}}}}}{{{total}}} = {share}"
    )


def fusing_formula(softened: float, weight: float) -> str:
    w, t, fused = worked(lambda w, t: 1 - w + w * t, weight, softened)
    return rf"\text{{fused}} = (1 - w) + w\,t = (1 - {w}) + {w} \cdot {t} = {fused}"


def evidence_formula(belief: float, rate: float) -> str:
    """Bayes' rule for three classes, where a wrong label is either of the other two."""
    q, r, chance = worked(lambda q, r: q * (1 - r) / (q * (1 - r) + (1 - q) * r / 2), belief, rate, digits=2)
    return (
        r"P(\text{label is right}) = \frac{q\,(1 - r)}{q\,(1 - r) + (1 - q)\,r/2}"
        rf" = \frac{{{q} \cdot (1 - {r})}}{{{q} \cdot (1 - {r}) + (1 - {q}) \cdot {r} / 2}} = {chance}"
    )
