"""`netassay queries`: export what to ask a suspect that cannot be loaded."""

from pathlib import Path

from pydantic import Field

from core.base.errors import InputError
from core.base.settings import Config
from core.ownership.config import DEFAULT_BUDGET, OwnershipConfig
from core.ownership.request import Sets, keeping_references
from core.runs.spread import LOCAL
from dashboard.cli.command import Command, Output


class QueriesCommand(Command):
    sets: Sets
    output: str = Field(default="queries.zip", description="The zip file to write.")
    budget: int = Field(default=DEFAULT_BUDGET, ge=20, description="The most queries to export.")
    pool_size: int = OwnershipConfig.model_fields["pool_size"]  # type: ignore[assignment]
    config: Config = Config()

    def execute(self) -> Output:
        from core.ownership.api import infer_ownership

        path = Path(self.output).expanduser()
        if path.exists():
            raise InputError(f"{self.output} exists already. Choose another --output.")
        private, public, seal = self.sets.load()
        config = OwnershipConfig(budget=self.budget, pool_size=self.pool_size, **self.config.model_dump())
        result = infer_ownership(
            (), private, public, config, seal=seal, queries_to=path, spread=keeping_references(LOCAL)
        )
        if not all(check.passed for check in result.checks):
            raise InputError(f"No queries were exported, as their answers would be wasted. {result.finding}")
        count = result.controls[0].queries
        steps = (
            f"Wrote {count:,} queries to {self.output}. Fill in its answers.csv, and give that to netassay ownership."
        )
        return Output("\n".join([steps, *result.notes]), data={"file": str(path), "queries": count})
