"""`netassay ownership` and `netassay theft-lab`, written down."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from core.base.files import home, locate, short_name
from core.base.settings import POSITIONAL, Settings
from core.data.options import DataOptions
from core.models.options import ModelOptions
from core.ownership.config import SEAL_NAME, LabConfig, OwnershipConfig
from core.ownership.result import LabResult, OwnershipResult
from core.runs.request import Job, Request
from core.runs.spread import Spread

if TYPE_CHECKING:
    from core.data.dataset import Dataset
    from core.ownership.seal import Seal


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

    def load(self) -> "tuple[Dataset, Dataset, Seal | None]":
        from core.data.load import load_data
        from core.ownership.seal import Seal

        private = load_data(self.private, self.data_options, part="train")
        public = load_data(self.public, self.data_options, part="test")
        path = locate(self.seal) if self.seal else self._seal_beside()
        return private, public, Seal.read(path) if path else None

    def _seal_beside(self) -> Path | None:
        # A named set, such as mnist, is no file.
        is_file = self.private.startswith("sample:") or Path(self.private).expanduser().exists()
        path = locate(self.private).absolute().parent / SEAL_NAME if is_file else None
        return path if path and path.is_file() else None


def keeping_references(spread: Spread) -> Spread:
    """The references depend on the data alone, so later runs on the same sets start from them."""
    return replace(spread, checkpoints=home() / "cache" / "ownership")


class OwnershipRequest(Request):
    command = "ownership"
    result_type = OwnershipResult

    suspects: Annotated[tuple[str, ...], POSITIONAL] = Field(
        default=(), description="Model files, or tables of answers to the queries from netassay queries."
    )
    sets: Sets
    victim: str | None = Field(default=None, description="Your own model. Only blind-walk and mingd need it.")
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

        job.progress(0, "Reading the data")
        private, public, seal = self.sets.load()
        return infer_ownership(
            self.suspects,
            private,
            public,
            self.config,
            victim=self.victim,
            controls=self.controls,
            seal=seal,
            model_options=self.model_options,
            queries_to=job.files / "queries.zip" if self.export_queries else None,
            progress=job.progress,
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
    other: str = Field(description="More labelled examples of the same kind, for the thieves and the honest rivals.")
    victim: str | None = Field(default=None, description="The model to steal. By default, one trained on the spot.")
    config: LabConfig = LabConfig()
    model_options: ModelOptions = ModelOptions()

    def run(self, job: Job) -> LabResult:
        from core.data.load import load_data
        from core.ownership.lab import run_theft_lab

        job.progress(0, "Reading the data")
        private, public, seal = self.sets.load()
        return run_theft_lab(
            private,
            public,
            load_data(self.other, self.sets.data_options),
            self.config,
            victim=self.victim,
            seal=seal,
            model_options=self.model_options,
            output=job.files,
            progress=job.progress,
            spread=keeping_references(job.spread),
        )

    def title(self) -> str:
        return f"theft lab on {short_name(self.victim or self.sets.private)}"
