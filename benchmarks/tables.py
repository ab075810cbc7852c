"""Printing measurements as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

from dashboard.shared.wording import cell


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    headings = list(dict.fromkeys(name for row in rows for name in row))
    lines = [headings, ["---"] * len(headings), *([cell(row.get(name)) for name in headings] for row in rows)]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def print_row(cells: Sequence[object], heading: bool = False) -> None:
    """One line of a Markdown table, as soon as it is known."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
    if heading:
        print_row(["---"] * len(cells))
