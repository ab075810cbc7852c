"""Running an analysis from the command line. It is saved like one started from a page."""

import sys
from pathlib import Path

from pydantic import Field

from core.base.errors import InputError
from core.base.files import home
from core.base.settings import Settings
from core.runs.execute import execute
from core.runs.request import Request
from core.runs.run import Run
from core.runs.workspace import Workspace
from dashboard.cli.command import Output
from dashboard.cli.destination import OVERWRITE_HELP, Destination
from dashboard.cli.terminal import progress_display


class Delivery(Settings):
    """Where a run computes and where its files go. Neither changes its numbers."""

    output: str | None = Field(default=None, description="A folder to copy the run's files to.")
    overwrite: bool = Field(default=False, description=OVERWRITE_HELP)
    scheduler: str | None = Field(default=None, description="The address of a Dask scheduler to spread the work over.")

    @property
    def destination(self) -> Destination | None:
        return Destination(Path(self.output).expanduser(), self.overwrite) if self.output else None

    def check_before(self, request: Request) -> None:
        if self.destination:
            self.destination.check_before(request)


def start(request: Request, delivery: Delivery) -> Output:
    delivery.check_before(request)
    run = Workspace(home()).new_run(request, Path.cwd())
    try:
        return finish(run, delivery)
    except InputError:
        # A mistyped command is not worth a place in the history.
        if not (run.folder / "pieces").exists() and run.status().state != "done":
            run.delete()
        raise


def finish(run: Run, delivery: Delivery) -> Output:
    try:
        with progress_display() as draw:
            result = execute(run, delivery.scheduler, draw)
    except KeyboardInterrupt:
        print(f"To go on from here: netassay resume {run.id}", file=sys.stderr)
        raise
    lines = [*result.account(), f"Saved as run {run.id}."]
    if run.files:
        folder = delivery.output or run.folder / "files"
        if delivery.destination:
            delivery.destination.receive(run)
        lines.append(f"Files in {folder}: {', '.join(path.name for path in run.files)}")
    files = [str(path) for path in run.files]
    data = {**result.summary(), "run": run.id, "files": files}
    return Output("\n".join(lines), result.details(), data, result.unmet())
