"""netassay report."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.base.files import write_whole
from core.base.settings import POSITIONAL
from dashboard.cli.command import Command, Output
from dashboard.cli.runs import named_run


class ReportCommand(Command):
    runs: Annotated[tuple[str, ...], POSITIONAL] = Field(description="Runs, by id or folder. netassay runs lists them.")
    output: str = Field(default="netassay-report.html", description="The HTML file to write.")

    def execute(self) -> Output:
        from dashboard.shell.report.render import render_report

        write_whole(Path(self.output), render_report([named_run(name) for name in self.runs]).encode())
        return Output(f"Wrote {self.output}.", data={"report": self.output})
