"""`netassay anomaly`."""

from typing import Annotated

from pydantic import Field

from core.anomaly.config import AnomalyConfig
from core.anomaly.result import AnomalyResult
from core.base.settings import POSITIONAL, Prefix
from core.base.source_names import short_name
from core.data.options import DataOptions, SourceOptions
from core.runs.request import Job, Request


class AnomalyRequest(Request):
    command = "anomaly"
    result_type = AnomalyResult

    data: Annotated[str, POSITIONAL] = Field(
        description="A table or images. With --test, they are taken as normal. Alone, they may hold anomalies."
    )
    test: str | None = Field(default=None, title="New data", description="New data to score, after learning from DATA.")
    detector: str | None = Field(
        default=None, description="The .detector file of an earlier run. It scores DATA, and nothing is trained."
    )
    config: AnomalyConfig = AnomalyConfig()
    data_options: DataOptions = DataOptions()
    test_options: Annotated[SourceOptions, Prefix("test")] = SourceOptions()

    def run(self, job: Job) -> AnomalyResult:
        from core.anomaly.api import detect_anomalies

        return detect_anomalies(
            self.data,
            self.test,
            self.config,
            job.progress,
            data_options=self.data_options,
            test_options=self.test_options,
            detector=self.detector,
            output=job.files,
            spread=job.spread,
        )

    def title(self) -> str:
        name = short_name(self.test or self.data)
        return f"{name}, by a saved detector" if self.detector else name
