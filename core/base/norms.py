"""The three ways to measure the size of a change."""

from typing import Literal

Norm = Literal["1", "2", "inf"]
NORMS: tuple[Norm, ...] = ("1", "2", "inf")
DUAL: dict[Norm, Norm] = {"1": "inf", "2": "2", "inf": "1"}
NORM_NAMES: dict[Norm, str] = {"1": "L1", "2": "L2", "inf": "L∞"}
