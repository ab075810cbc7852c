"""netassay runs, and netassay resume."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.base.errors import InputError
from core.base.files import home
from core.base.settings import POSITIONAL
from core.runs.run import Run
from core.runs.workspace import Workspace
from dashboard.cli.analysis import Delivery, finish
from dashboard.cli.command import Command, Output


def named_run(name: str) -> Run:
    """A run by its id or by its folder."""
    run = Run(Path(name).absolute()) if Path(name, "request.json").is_file() else Workspace(home()).find(name)
    if run.problem:
        raise InputError(run.problem)
    return run


class RunsCommand(Command):
    def execute(self) -> Output:
        rows = [
            {"run": run.id, "command": run.command, "state": run.status().state, "title": run.title}
            for run in Workspace(home()).runs()
        ]
        problems = list(Workspace(home()).problems().values())
        heading = "\n".join([*problems, f"Saved runs in {home()}: {len(rows)}"])
        return Output(heading, rows, {"runs": rows} | ({"problems": problems} if problems else {}))


class ResumeCommand(Command):
    run: Annotated[str, POSITIONAL] = Field(description="The run's id, as netassay runs lists it.")
    delivery: Delivery = Delivery()

    def execute(self) -> Output:
        # By id only: a folder from someone else could hold a request that trusts their model file.
        run = Workspace(home()).find(self.run)
        if run.status().active:
            raise InputError(f"Run {run.id} is still in progress.")
        if run.status().state != "done":
            self.delivery.check_before(run.request())
        return finish(run, self.delivery)
