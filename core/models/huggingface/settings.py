"""What transformers is told of a folder's JSON files.

Their entries can name code, kernels and other repositories, which transformers would fetch. So it is never given the
folder, but only those entries that its own class for the architecture declares, and only if they are small.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from core.base.errors import InputError
from core.models import limits

_NOT_FROM_FILES = re.compile(
    r"^_|^output_(att|hid)|^return_|implementation|kernel_config|backbone|quantiz|auto_map|dtype|^model_type$|_type_$"
)
_COUNTS_LAYERS = re.compile("depth|layers|blocks|repeats|attends")
_MOST_LAYERS = 2000
"""A round figure. Lists of this length are made before any layer is."""


def declared(given: Mapping[str, Any], defaults: Mapping[str, Any], largest: int) -> dict[str, Any]:
    """The entries that have a default. No number in them may be above `largest`."""
    kept = {}
    for key, value in given.items():
        if key not in defaults or _NOT_FROM_FILES.search(key):
            continue
        if key.endswith("_config"):
            if not (isinstance(value, dict) and isinstance(defaults[key], dict)):
                continue
            value = declared(value, defaults[key], largest)
        sizes = list(_sizes(value))
        if max(sizes, default=0) > largest:
            raise InputError(f"The model is too large: its {key} is {max(sizes):,.0f}, where the limit is {largest:,}.")
        if _COUNTS_LAYERS.search(key) and "divis" not in key:
            limits.require_within(sum(sizes), _MOST_LAYERS, "layers")
        kept[key] = value
    return kept


def _sizes(value: Any) -> Iterator[float]:
    if isinstance(value, int | float):
        yield abs(value)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _sizes(item)
