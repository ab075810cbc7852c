"""CSV and JSON as they leave the product."""

import re
from typing import TYPE_CHECKING, Any

import pydantic_core

if TYPE_CHECKING:
    import pandas as pd

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"\s*[+-]?[\d.,]*(e[+-]?\d+)?%?\s*", re.IGNORECASE)


def to_json(value: Any) -> str:
    """Strict JSON: arrays become lists, and infinities and NaN become null."""
    return pydantic_core.to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()


def to_csv(frame: "pd.DataFrame", separator: str = ",") -> bytes:
    """CSV in which no cell or heading is run as a formula by a spreadsheet."""
    safe = frame.apply(lambda column: column if column.dtype.kind in "biufmM" else column.map(as_text))
    return safe.rename(columns=as_text).to_csv(index=False, sep=separator).encode("utf-8-sig")


def as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def from_text(cell: str) -> str:
    """The cell that `as_text` was given."""
    return cell[1:] if as_text(cell[1:]) == cell else cell
