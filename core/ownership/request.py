"""`netassay split`, `forecast`, `ownership` and `theft-lab`, written down."""

from typing import Annotated

from pydantic import Field

from core.base.settings import POSITIONAL, Prefix, Settings
from core.base.source_names import short_name
from core.data.options import DataOptions, SourceOptions
from core.models.options import ModelOptions
from core.ownership.config import NO_SEAL, SEAL_NAME, ForecastConfig, LabConfig, OwnershipConfig, SplitConfig
from core.ownership.result import ForecastResult, LabResult, OwnershipResult, SplitResult
from core.runs.request import Job, Request


class Sets(Settings):
    """The two sets that are compared."""

    private: str = Field(
        title="Private data",
        description="Labelled examples that your model was trained on. A split.zip stands for both sets and the seal.",
    )
    public: str | None = Field(
        default=None, title="Public data", description="Labelled examples of the same kind, never trained on."
    )
    seal: str | None = Field(
        default=None,
        title="Seal",
        description=f"The file from netassay split, or {NO_SEAL}. By default, any {SEAL_NAME} beside the private data.",
    )
    data_options: DataOptions = DataOptions()
    public_options: Annotated[SourceOptions, Prefix("public")] = SourceOptions()

    def title(self) -> str:
        return " against ".join(short_name(source) for source in (self.private, self.public) if source)


class SplitRequest(Request):
    command = "split"
    result_type = SplitResult

    data: Annotated[str, POSITIONAL] = Field(title="Data to split", description="Labelled images or a labelled table.")
    config: SplitConfig = SplitConfig()
    data_options: DataOptions = DataOptions()

    def run(self, job: Job) -> SplitResult:
        from core.ownership.exports import save_split

        return save_split(self.data, self.data_options, self.config, job.files)

    def title(self) -> str:
        return f"sealed split of {short_name(self.data)}"


class ForecastRequest(Request):
    command = "forecast"
    result_type = ForecastResult

    sets: Sets
    victim: str | None = Field(
        default=None, title="Your own model", description="Trained on the private data. By default, a stand-in."
    )
    config: ForecastConfig = ForecastConfig()
    model_options: ModelOptions = ModelOptions()

    def run(self, job: Job) -> ForecastResult:
        from core.ownership.forecast import forecast_ownership

        return forecast_ownership(
            self.victim,
            self.sets.private,
            self.sets.public,
            self.config,
            job.progress,
            data_options=self.sets.data_options,
            public_options=self.sets.public_options,
            seal=self.sets.seal,
            model_options=self.model_options,
            spread=job.spread,
        )

    def title(self) -> str:
        return f"could we prove it, for {short_name(self.victim or self.sets.private)}"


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
        default=(),
        description="Models known to be independent. Without a seal, one that looks guilty withholds all verdicts.",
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
            spread=job.spread,
        )

    def title(self) -> str:
        count = len(self.suspects)
        who = short_name(self.suspects[0]) if count == 1 else f"{count} suspects" if count else "queries"
        return f"{who}, {self.sets.title()}"


class TheftLabRequest(Request):
    command = "theft-lab"
    result_type = LabResult

    sets: Sets
    other: str | None = Field(
        default=None,
        title="Other data",
        description="More labelled examples, for the thieves and the honest rivals. By default, half the public set.",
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
            spread=job.spread,
        )

    def title(self) -> str:
        return f"theft lab on {short_name(self.victim or self.sets.private)}"
