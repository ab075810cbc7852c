"""The three ways to measure the size of a change."""

from typing import Literal

Norm = Literal["1", "2", "inf"]
NORMS: tuple[Norm, ...] = ("1", "2", "inf")
DUAL: dict[Norm, Norm] = {"1": "inf", "2": "2", "inf": "1"}
NORM_NAMES: dict[Norm, str] = {"1": "L1", "2": "L2", "inf": "L∞"}


def read_budget(text: str) -> float:
    above, _, below = text.partition("/")
    try:
        return float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"The budget {text!r:.40} is not a number such as 0.03 or a fraction such as 8/255.") from None
