"""`netassay queries`: export what to ask a suspect that cannot be loaded."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from core.base.errors import InputError
from core.base.files import write_whole
from core.base.progress import SILENT
from core.base.settings import Config
from core.ownership.config import DEFAULT_BUDGET, QUERIES_NAME, OwnershipConfig
from core.ownership.request import OwnershipRequest, Sets
from core.runs.request import Job
from core.runs.spread import LOCAL
from dashboard.cli.command import Command, Output


class QueriesCommand(Command):
    sets: Sets
    output: str = Field(default=QUERIES_NAME, description="The zip file to write.")
    budget: int = Field(default=DEFAULT_BUDGET, ge=20, description="The most queries to export.")
    pool_size: int = OwnershipConfig.model_fields["pool_size"]  # type: ignore[assignment]
    config: Config = Config()

    def execute(self) -> Output:
        path = Path(self.output).expanduser()
        if path.exists():
            raise InputError(f"{self.output} exists already. Choose another --output.")
        config = OwnershipConfig(budget=self.budget, pool_size=self.pool_size, **self.config.model_dump())
        request = OwnershipRequest(sets=self.sets, export_queries=True, config=config)
        with TemporaryDirectory() as folder:
            result = request.run(Job(SILENT, LOCAL, Path(folder)))
            if any(check.withholds for check in result.checks):
                raise InputError(f"No queries were exported, as their answers would be wasted. {result.finding}")
            write_whole(path, Path(folder, QUERIES_NAME).read_bytes())
        count = result.controls[-1].queries
        steps = (
            f"Wrote {count:,} queries to {self.output}. Fill in its answers.csv, and give that to netassay ownership."
        )
        return Output("\n".join([steps, *result.notes]), data={"file": str(path), "queries": count})
