"""`netassay audit`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.audit.config import FIXED, AuditConfig
from core.audit.result import AuditResult
from core.audit.scorecard import SCORECARD_FILE
from core.base.errors import InputError
from core.base.settings import POSITIONAL
from core.base.source_names import short_name
from core.data.options import DataOptions
from core.models.options import ModelOptions
from core.runs.request import Job, Request
from core.runs.workspace import Workspace


class AuditRequest(Request):
    command = "audit"
    result_type = AuditResult

    model: Annotated[str, POSITIONAL] = Field(
        description="A model's file or folder, its name on the hub, or sample:cnn."
    )
    data: Annotated[str, POSITIONAL] = Field(
        description="Labelled images or a table. With train and test parts, leaks and theft are checked too."
    )
    baseline: str | None = Field(
        default=None,
        title="Baseline",
        description=f"An earlier audit: its run, or its {SCORECARD_FILE}. A loss beyond noise exits with 3.",
    )
    config: AuditConfig = AuditConfig()
    model_options: ModelOptions = ModelOptions()
    data_options: DataOptions = DataOptions()

    def run(self, job: Job) -> AuditResult:
        # Before PyTorch is imported, so that a mistyped baseline is refused at once.
        baseline = self.baseline and _scorecard(self.baseline, Workspace(job.files.parents[2]))

        from core.audit.api import audit_model

        return audit_model(
            self.model,
            self.data,
            self.config,
            job.progress,
            data_options=self.data_options,
            model_options=self.model_options,
            output=job.files,
            spread=job.spread,
            baseline=baseline or None,
        )

    def title(self) -> str:
        name = f"{short_name(self.model)} on {short_name(self.data)}"
        return f"{name}, {FIXED[self.config.fix]}" if self.config.fix else name


def _scorecard(name: str, workspace: Workspace) -> Path:
    """From the file itself, a folder of --output, a run's folder, or the id of a run beside this one."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    folder = path if path.is_dir() else workspace.find(name).folder
    for found in folder / SCORECARD_FILE, folder / "files" / SCORECARD_FILE:
        if found.is_file():
            return found
    raise InputError(f"{name} is not a finished audit, so it cannot be a baseline.")
