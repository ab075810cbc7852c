"""Printing measurements as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from dashboard.shared.wording import cell


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    headings = list(dict.fromkeys(name for row in rows for name in row))
    lines = [headings, ["---"] * len(headings), *([cell(row.get(name)) for name in headings] for row in rows)]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
