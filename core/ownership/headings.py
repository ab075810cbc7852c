"""Which class a column of a table of answers stands for: cat, p_cat, P(cat), cat_score, p0."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from core.data.names import name_key

_PIECES = re.compile(r"[^\W\d_]+|\d+|.")
_MOST_PIECES = 24
"""A heading of more words, numbers and marks than this is a sentence."""


def class_columns(headings: list[str], classes: Sequence[str]) -> list[str]:
    """A heading for each class, in the classes' order, or none.

    They share whatever stands around the class, and give it by name, or else by its number from 0 or from 1.
    """
    series: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for heading in headings:
        for before, middle, after in _cuts(heading):
            series[before, after][middle] = heading
    for names in (classes, range(len(classes)), range(1, len(classes) + 1)):
        keys = [name_key(name) for name in names]
        for members in series.values():
            # Columns 0, 1 and 2 for the classes 1, 2 and 3 fail here by name, and are then taken by number.
            if all(key in members for key in keys):
                return [members[key] for key in keys]
    return []


def class_named_in(heading: str, classes: Sequence[str]) -> int | None:
    """The class with the longest name that the heading holds, so that p_not_fraud is not taken for fraud."""
    middles = {middle for _, middle, _ in _cuts(heading)}
    named = [number for number, name in enumerate(classes) if name_key(name) in middles]
    return max(named, key=lambda number: len(classes[number]), default=None)


def _cuts(heading: str) -> Iterator[tuple[str, str, str]]:
    """Every way to take a run of whole words out of a heading: what stands before, the run's key, and what follows."""
    pieces = _PIECES.findall(heading.casefold())[:_MOST_PIECES]
    for start, end in itertools.combinations(range(len(pieces) + 1), 2):
        yield "".join(pieces[:start]), name_key("".join(pieces[start:end])), "".join(pieces[end:])
