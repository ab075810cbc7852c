"""The formulas of the anomaly lesson, made from the numbers on show."""

import numpy as np

from dashboard.shared.formulas import in_order, latex

_MOST_TERMS = 3


def error_formula(error: float, threshold: float) -> str:
    digits, sign = in_order(error, threshold), ">" if error > threshold else r"\le"
    return (
        rf"\text{{error}} = \tfrac12\lVert x - \hat x\rVert^2 = {latex(error, digits)}"
        rf" {sign} {latex(threshold, digits)} = \text{{threshold}}"
    )


def rebuilding_formula(weights: np.ndarray) -> str:
    """`weights` (N,) are the slots' shares, or empty without a memory."""
    if not len(weights):
        return r"\hat x = \text{decoder}(z), \quad z = \text{encoder}(x)"
    used = [slot for slot in weights.argsort()[::-1] if weights[slot] > 0]
    terms = [rf"{latex(weights[slot], 2)}\,m_{{{slot + 1}}}" for slot in used[:_MOST_TERMS]]
    if len(used) > _MOST_TERMS:
        terms.append(r"\dots")
    return rf"\hat x \approx \text{{decoder}}({' + '.join(terms)})"
