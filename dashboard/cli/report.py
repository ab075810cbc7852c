"""netassay report."""

import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.base.errors import InputError
from core.base.files import write_whole
from core.base.settings import POSITIONAL
from dashboard.cli.command import Command, Output
from dashboard.cli.destination import OVERWRITE_HELP, holds_something, in_the_way, require_writable
from dashboard.cli.runs import named_run

_TITLE = b"<title>netassay report, "
_CHECKSUM = b"<!-- netassay sha256 "


class ReportCommand(Command):
    runs: Annotated[tuple[str, ...], POSITIONAL] = Field(description="Runs, by id or folder. netassay runs lists them.")
    output: str = Field(default="netassay-report.html", description="The HTML file to write.")
    overwrite: bool = Field(default=False, description=OVERWRITE_HELP)

    def execute(self) -> Output:
        path = Path(self.output).expanduser()
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name the HTML file to write.")
        require_writable(path.parent)
        if holds_something(path) and not self.overwrite and not _is_untouched_report(path):
            raise in_the_way(path, "is not a report as netassay wrote it")

        from dashboard.shell.report.render import render_report

        write_whole(path, _with_checksum(render_report([named_run(name) for name in self.runs]).encode()))
        return Output(f"Wrote {self.output}.", data={"report": self.output})


def _with_checksum(page: bytes) -> bytes:
    return page + _CHECKSUM + hashlib.sha256(page).hexdigest().encode() + b" -->\n"


def _is_untouched_report(path: Path) -> bool:
    """Reports from the dashboard and from earlier versions have no checksum, and are known by their title alone."""
    with path.open("rb") as file:
        start = file.read(1024)
        if _TITLE not in start:
            return False
        content = start + file.read()
    page, found, _ = content.rpartition(_CHECKSUM)
    return not found or content == _with_checksum(page)
