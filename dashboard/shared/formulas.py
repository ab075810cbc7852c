"""Numbers for worked formulas and claims, with enough digits that a reader who checks them finds them true."""

from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

_FEWEST, _ALL = 3, 17
"""Significant digits. 17 give any float back exactly."""


def latex(value: float, digits: int = _FEWEST) -> str:
    """To so many significant digits, so that a small number never reads as 0."""
    mantissa, _, exponent = plain_number(value, digits).partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def plain_number(value: float, digits: int = _FEWEST) -> str:
    return repr(_rounded(value, digits)).removesuffix(".0")


def worked(compute: Callable[..., float], *values: float, digits: int = _FEWEST) -> tuple[str, ...]:
    """`values` and then `compute(*values)`, as LaTeX. Computing from the printed values gives the printed result."""
    needed = digits_for(lambda *given: _rounded(compute(*given), digits), *values)
    return (*(latex(value, needed) for value in values), latex(compute(*values), digits))


def in_order(*values: float) -> int:
    """The digits with which `values` compare with each other as they truly do."""
    return digits_for(lambda *given: [one < other for one in given for other in given], *values)


def digits_for(outcome: Callable[..., object], *values: float) -> int:
    """The fewest significant digits to which `values` can be rounded without changing `outcome(*values)`."""
    true = outcome(*values)
    enough = (count for count in range(_FEWEST, _ALL) if outcome(*(_rounded(value, count) for value in values)) == true)
    return next(enough, _ALL)


def rounded_outwards(low: float, middle: float, high: float) -> tuple[float, float, float]:
    """For print. A lower bound is rounded down and an upper bound up, so that both still hold."""
    down, up = Context(_FEWEST, ROUND_FLOOR), Context(_FEWEST, ROUND_CEILING)
    return float(down.create_decimal(low)), _rounded(middle, _FEWEST), float(up.create_decimal(high))


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
