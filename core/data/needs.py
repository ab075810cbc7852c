"""What a method asks of the reader. A run and its preview are given the same, and so read alike.

A preview is made in another process, so Needs must pickle: their functions have names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.data.crop import Crop

if TYPE_CHECKING:
    from core.data.tables.table import Column


def _any_column(column: "Column") -> bool:
    return True


def _no_reason(column: "Column") -> str:
    return ""


def _only_numbers(column: "Column") -> str:
    return "" if column.kind == "number" else "a classifier takes only numbers"


@dataclass(frozen=True)
class Needs:
    shape: tuple[int, ...] | None = None
    """The (C, H, W) or (D,) that a model takes. For (D,), images stay images, of D values each."""
    crop: Crop | None = None
    """How images are brought to that `shape`. Without it they are stretched."""
    max_side: int | None = None
    """Without a `shape`, shrink images whose longer side is more than this."""
    photograph_pixels: int | None = None
    """Grey and colour images beyond `max_side` are instead kept in all their detail, up to this many pixels."""
    sized_by_model: bool = False
    """Whether a model, which a preview does not load, will set the `shape`."""
    masks: bool = True
    one_numbering: bool = False
    """Whether all sources get the same class numbers, with no class that none of them has."""
    every_file: bool = False
    """Whether damaged image files are read as black, with the size (0, 0), and large ones are cached once decoded."""
    is_label: "Callable[[Column], bool]" = _any_column
    """Whether a column that is named like a label, and holds few values, is one for this method."""
    why_unused: "Callable[[Column], str]" = _no_reason
    """Why the method leaves a feature out, or ""."""


ANYTHING = Needs()
TO_CLASSIFY = Needs(sized_by_model=True, masks=False, why_unused=_only_numbers)
TO_COMPARE = Needs(masks=False, one_numbering=True, why_unused=_only_numbers)
"""For labelled sets that are set beside each other."""
