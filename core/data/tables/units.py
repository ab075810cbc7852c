"""Amounts with a unit or a currency, such as 12 kg or €3, and how one unit is turned into another."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from core.base.errors import InputError
from core.data.tables.numbers import CURRENCY
from core.data.tables.words import Words

_WITH_UNIT = r"^(?P<number>[-+−]?[\d.,][\d., ']*?) ?(?P<unit>[\pL°][\pL\d/°]{0,5})$"
_EXPONENT = r"\d[eE]\d+$"
_CURRENCY_CODES = {"€": "EUR", "$": "USD", "US$": "USD", "£": "GBP", "元": "CNY"}
_PREFIXES = {"n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "": 1.0, "h": 1e2, "k": 1e3, "M": 1e6, "G": 1e9}
_BASES = ("g", "m", "l", "s", "W", "Wh", "V", "A", "Hz", "B", "Pa", "N", "J", "bar")
_SIZES = {prefix + base: (base, size) for base in _BASES for prefix, size in _PREFIXES.items()} | {
    **{"t": ("g", 1e6), "lb": ("g", 453.59237), "lbs": ("g", 453.59237), "oz": ("g", 28.349523125)},
    **{"in": ("m", 0.0254), "ft": ("m", 0.3048), "mi": ("m", 1609.344)},
    **{"sec": ("s", 1.0), "min": ("s", 60.0), "h": ("s", 3600.0), "hr": ("s", 3600.0)},
}
"""For each unit, its base unit and how many of those it is."""


def factor(unit: str, into: str) -> float | None:
    """What to multiply by to turn an amount in `unit` into one in `into`, or None if that is not known."""
    first, second = (_SIZES.get(name) or _SIZES.get(name.lower()) for name in (unit, into))
    if first and second and first[0] == second[0]:
        return first[1] / second[1]
    same = _CURRENCY_CODES.get(unit, unit).casefold() == _CURRENCY_CODES.get(into, into).casefold()
    return 1.0 if same else None


@dataclass(frozen=True)
class Amounts:
    """A column's cells without their units, and the unit of each distinct cell, which may be ""."""

    bare: Words
    units: np.ndarray

    @classmethod
    def of(cls, words: Words, expected: bool) -> "Amounts":
        """Unless units are `expected`, a few cells such as 12a among bare numbers are slips and not amounts."""
        units = np.full(len(words.distinct), "", object)
        if (priced := words.matching(CURRENCY)).any():
            found = pc.extract_regex(words.distinct.filter(priced), f"(?P<unit>{CURRENCY})")
            units[priced] = found.field("unit").to_pylist()
        measured = words.matching(_WITH_UNIT) & ~priced
        if measured.any():
            measured &= ~words.matching(_EXPONENT)
        if not (measured.any() and (expected or words.mostly(measured))):
            return cls(words, units)
        parts = pc.extract_regex(words.distinct, _WITH_UNIT)
        units[measured] = parts.field("unit").filter(measured).to_pylist()
        return cls(replace(words, distinct=pc.if_else(measured, parts.field("number"), words.distinct)), units)

    @property
    def usual_unit(self) -> str:
        named = self.units != ""
        if not named.any():
            return ""
        units, which = np.unique(self.units[named], return_inverse=True)
        return units[np.bincount(which, self.bare.counts[named]).argmax()]

    @property
    def are_in_one_measure(self) -> bool:
        """Seats such as 12A and 14C are not."""
        return bool(self.usual_unit) and self.bare.are_numbers and not np.isnan(self.factors(self.usual_unit)).any()

    def factors(self, into: str) -> np.ndarray:
        """For each distinct cell, what turns it into this unit. NaN where nothing does, and 1 for a bare number."""
        factors = np.ones(len(self.units))
        for unit in set(self.units) - {""}:
            factors[self.units == unit] = factor(unit, into) or np.nan
        return factors


def converted(name: str, values: np.ndarray, unit: str, into: str, notes: list[str]) -> np.ndarray:
    """A whole column in another unit. Where either unit is unknown, the numbers are taken as they are."""
    scale = factor(unit, into) if unit and into else 1.0
    if scale is None:
        raise InputError(f"The column {name} is in {into}, which {unit} cannot be turned into. Write it in one unit.")
    if scale == 1:
        return values
    notes.append(f"In {name}, amounts in {unit} were turned into {into}.")
    return values * scale
