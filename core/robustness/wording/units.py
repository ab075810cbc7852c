"""One unit for distances, which can be pictured."""

import math

import numpy as np

from core.data.images.levels import as_floats
from core.robustness.result import RobustnessResult

FAINT_LEVELS = 8
"""The customary budget for a change that people do not notice, 8/255, here for the average pixel."""
INVISIBLE_LEVELS = 2
"""About what saving a photograph as a JPEG of high quality does to it."""


class DistanceUnit:
    def __init__(self, result: RobustnessResult) -> None:
        norm, shape = result.config.norm, result.shape
        self.norm, self.images, self.values = norm, len(shape) == 3, math.prod(shape)
        self.levels = "grey levels" if shape[0] == 1 else "colour levels"
        self.factor = {"1": 1.0, "2": 255 / math.sqrt(self.values), "inf": 255.0}[norm] if self.images else 1.0
        """From a distance in the norm to this unit."""
        if self.images:
            self.name = {
                "1": "pixels' worth of black to white",
                "2": f"of 255 {self.levels} in the average pixel",
                "inf": f"of 255 {self.levels}",
            }[norm]
        else:
            unit = "standard deviations" if result.table and result.table.by_spread else "of the table's own units"
            where = {"1": "summed over the columns", "2": "across the columns", "inf": "in any one column"}[norm]
            self.name = f"{unit} {where}"

    @property
    def axis(self) -> str:
        """A short name, for charts."""
        if not self.images:
            return "standard deviations" if self.name.startswith("standard") else "the table's units"
        return {"1": "pixels from black to white", "2": f"{self.levels}, average pixel", "inf": self.levels}[self.norm]

    def number(self, distance: float, down: bool = False) -> str:
        """Two digits. A proved distance is rounded `down`, so that the sentence stays true."""
        value = distance * self.factor
        if down and value > 0:
            step = 10.0 ** min(0, math.floor(math.log10(value)) - 1)
            value = math.floor(value / step + 1e-9) * step
        return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"

    def phrase(self, distance: float) -> str:
        """Such as "2.1 of 255 grey levels"."""
        return f"{self.number(distance)} {self.name}"

    def is_faint(self, eps: float) -> bool:
        """Whether every change to an image within this budget is."""
        in_average_pixel = eps if self.norm == "inf" else eps / math.sqrt(self.values)
        return self.images and 255 * in_average_pixel <= FAINT_LEVELS + 1e-6

    def is_below_one_level(self, distance: float) -> bool:
        return self.images and distance * (self.factor if self.norm == "2" else 255) < 1 - 1e-6


def change_in_levels(x: np.ndarray, changed: np.ndarray | None) -> float:
    """In an image's average pixel. It is infinite for a row, and where there is no change."""
    if changed is None or x.ndim != 3:
        return math.inf
    return float(255 * np.sqrt(np.square(changed - as_floats(x)).mean()))


def is_faint_change(x: np.ndarray, changed: np.ndarray | None) -> bool:
    return change_in_levels(x, changed) <= FAINT_LEVELS


def percent(share: float) -> str:
    """Whole percents, unless that would turn a share into all or nothing."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
