"""What the user takes home: the corrected index, the list of problems, and for tables the corrected tables."""

import csv
import io
from pathlib import Path

import numpy as np

from core.base.exports import as_text, to_csv
from core.base.files import write_whole
from core.checks.result import CheckResult
from core.data.corrections import INDEX_FILE, Row, write_index
from core.data.parts import IN_ORDER

PROBLEMS_FILE = "problems.csv"
_HEADINGS = ("item", "part", "problems", "given", "suggested", "chance_wrong", "copy_of", "conflicting", "decision")
"""None of them is a heading of an index, so the file does no harm among the user's images."""


def write_files(folder: Path, result: CheckResult) -> None:
    write_whole(folder / INDEX_FILE, corrected_index(result))
    write_whole(folder / PROBLEMS_FILE, _problems(result))


def corrected_index(result: CheckResult) -> bytes:
    rows = (
        Row(result.names[place], result.class_of(result.corrected[place]) or "", IN_ORDER[result.parts[place]])
        for place in np.flatnonzero(~result.left_out)
    )
    return write_index(result.origin, rows)


def corrected_table(index: Path, part: str) -> bytes:
    """One part of the table that an index corrects, as a CSV for other programs. It reads the user's file again."""
    from core.data.load import load_table

    return to_csv(load_table(index, part=part or None).rows())  # type: ignore[arg-type]


def save_decisions(folder: Path, corrected: np.ndarray, left_out: np.ndarray) -> None:
    """Keep the user's decisions in a run's folder, and write its files again to follow them."""
    result = CheckResult.load(folder / "result.json").model_copy(update={"corrected": corrected, "left_out": left_out})
    write_files(folder / "files", result)
    result.save(folder / "result.json")


def _problems(result: CheckResult) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADINGS)
    relabelled = result.corrected != result.labels
    for place in dict.fromkeys([*result.flagged(), *np.flatnonzero(relabelled).tolist()]):
        item = result.item(place)
        decision = "relabelled" if relabelled[place] else "kept"
        cells = [
            item["name"],
            item["part"],
            " ".join(item["problems"]),
            item["label"],
            item["suggested"] if relabelled[place] or "wrong-label" in item["problems"] else None,
            None if item["chance_wrong"] is None else round(item["chance_wrong"], 4),
            item["copy_of"],
            "yes" if item["conflicting"] else None,
            "left out" if result.left_out[place] else decision,
        ]
        writer.writerow(map(as_text, cells))
    return text.getvalue().encode("utf-8-sig")
