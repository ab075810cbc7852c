"""Writing to the terminal."""

import io
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from time import monotonic
from typing import TYPE_CHECKING, Any

from core.base.exports import to_json
from dashboard.cli.command import Output
from dashboard.shared.wording import cell, progress_line

if TYPE_CHECKING:
    from collections.abc import Callable

    from core.runs.run import Status

_MAX_ROWS = 30
"""About a screenful."""
_SECONDS_BETWEEN_LOG_LINES = 10


def prepare_streams(as_json: bool) -> None:
    """JSON is always UTF-8. Other text is in the terminal's encoding, with an escape for a character that it lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if as_json else None, errors="backslashreplace")


def printable(text: str) -> str:
    """Names from users' files must not be able to send escape codes to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def only_results_on_stdout() -> AbstractContextManager[Any]:
    return redirect_stdout(sys.stderr)


def show(output: Output, as_json: bool) -> None:
    text = to_json(output.data) if as_json else printable("\n\n".join(filter(None, [output.text, _table(output.rows)])))
    if text:
        print(text)


def _table(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return ""
    headings = list(dict.fromkeys(name for row in rows for name in row))
    lines = [headings, *([cell(row.get(name)) for name in headings] for row in rows[:_MAX_ROWS])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if len(rows) > _MAX_ROWS:
        table.append(f"... and {len(rows) - _MAX_ROWS} more. --json has all.")
    return "\n".join(table)


@contextmanager
def progress_display() -> "Iterator[Callable[[Status], None]]":
    """One line on standard error that redraws itself or, in a log, a new line every ten seconds.

    What parts of the work have found stays above it.
    """
    live = sys.stderr.isatty()
    logged = monotonic()
    announced: dict[str, str] = {}

    def draw(status: "Status") -> None:
        nonlocal logged
        for part, text in status.parts.items():
            if announced.get(part) != text:
                announced[part] = text
                print("\r\x1b[K" * live + printable(text), file=sys.stderr, flush=True)
        line = printable(progress_line(status))
        if live:
            print(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)
        elif monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
            logged = monotonic()
            print(line, file=sys.stderr)

    try:
        yield draw
    finally:
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
