"""`netassay ownership` and `netassay theft-lab`, written down."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from core.base.cache import cache_folder
from core.base.settings import POSITIONAL, Prefix, Settings
from core.base.source_names import short_name
from core.data.options import DataOptions, SourceOptions
from core.models.options import ModelOptions
from core.ownership.config import SEAL_NAME, LabConfig, OwnershipConfig
from core.ownership.result import LabResult, OwnershipResult
from core.runs.request import Job, Request
from core.runs.spread import Spread


class Sets(Settings):
    """The two sets that are compared."""

    private: str = Field(title="Private data", description="Labelled examples that your model was trained on.")
    public: str = Field(title="Public data", description="Labelled examples of the same kind, never trained on.")
    seal: str | None = Field(
        default=None,
        title="Seal",
        description=f"The file from netassay split. By default, any {SEAL_NAME} beside the private data.",
    )
    data_options: DataOptions = DataOptions()
    public_options: Annotated[SourceOptions, Prefix("public")] = SourceOptions()


def keeping_references(spread: Spread) -> Spread:
    """The references depend on the data alone, so later runs on the same sets start from them."""
    return replace(spread, checkpoints=cache_folder() / "ownership")


class OwnershipRequest(Request):
    command = "ownership"
    result_type = OwnershipResult

    suspects: Annotated[tuple[str, ...], POSITIONAL] = Field(
        default=(), description="Model files, or tables of answers to the queries from netassay queries."
    )
    sets: Sets
    victim: str | None = Field(
        default=None, title="Your own model", description="Your own model. Only blind-walk and mingd need it."
    )
    controls: tuple[str, ...] = Field(
        default=(), description="Models known to be independent. If one looks guilty, verdicts are withheld."
    )
    export_queries: bool = Field(
        default=False, description="Also save queries.zip, for a suspect that you cannot load."
    )
    config: OwnershipConfig = OwnershipConfig()
    model_options: ModelOptions = ModelOptions()

    def run(self, job: Job) -> OwnershipResult:
        from core.ownership.api import infer_ownership

        return infer_ownership(
            self.suspects,
            self.sets.private,
            self.sets.public,
            self.config,
            job.progress,
            data_options=self.sets.data_options,
            public_options=self.sets.public_options,
            victim=self.victim,
            controls=self.controls,
            seal=self.sets.seal,
            model_options=self.model_options,
            export_queries=self.export_queries,
            output=job.files,
            spread=keeping_references(job.spread),
        )

    def title(self) -> str:
        count = len(self.suspects)
        who = short_name(self.suspects[0]) if count == 1 else f"{count} suspects" if count else "queries"
        return f"{who}, {short_name(self.sets.private)} against {short_name(self.sets.public)}"


class TheftLabRequest(Request):
    command = "theft-lab"
    result_type = LabResult

    sets: Sets
    other: str = Field(
        title="Other data",
        description="More labelled examples of the same kind, for the thieves and the honest rivals.",
    )
    victim: str | None = Field(default=None, description="The model to steal. By default, one trained on the spot.")
    other_options: Annotated[SourceOptions, Prefix("other")] = SourceOptions()
    config: LabConfig = LabConfig()
    model_options: ModelOptions = ModelOptions()

    def run(self, job: Job) -> LabResult:
        from core.ownership.lab import run_theft_lab

        return run_theft_lab(
            self.sets.private,
            self.sets.public,
            self.other,
            self.config,
            job.progress,
            data_options=self.sets.data_options,
            public_options=self.sets.public_options,
            other_options=self.other_options,
            victim=self.victim,
            seal=self.sets.seal,
            model_options=self.model_options,
            output=job.files,
            spread=keeping_references(job.spread),
        )

    def title(self) -> str:
        return f"theft lab on {short_name(self.victim or self.sets.private)}"
