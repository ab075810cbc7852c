"""`netassay check`."""

from typing import Annotated

from pydantic import Field

from core.base.settings import POSITIONAL
from core.base.source_names import short_name
from core.checks.config import CheckConfig
from core.checks.result import CheckResult
from core.data.options import DataOptions
from core.runs.request import Job, Request


class CheckRequest(Request):
    command = "check"
    result_type = CheckResult

    data: Annotated[str, POSITIONAL] = Field(
        title="Data", description="Images or a table, with or without labels. All its parts are checked."
    )
    config: CheckConfig = CheckConfig()
    data_options: DataOptions = DataOptions()

    def run(self, job: Job) -> CheckResult:
        from core.checks.api import check_data

        return check_data(
            self.data, self.config, job.progress, data_options=self.data_options, output=job.files, spread=job.spread
        )

    def title(self) -> str:
        return short_name(self.data)
