"""netassay robustness."""

from pathlib import PurePath
from typing import Annotated

from pydantic import Field

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX
from core.base.norms import NORM_NAMES
from core.base.settings import POSITIONAL
from core.data.options import DataOptions
from core.models.options import ModelOptions
from core.robustness.config import RobustnessConfig
from core.robustness.result import RobustnessResult
from core.runs.request import Job, Request


class RobustnessRequest(Request):
    command = "robustness"
    result_type = RobustnessResult

    model: Annotated[str, POSITIONAL] = Field(description="A model file, timm/NAME, or a sample such as sample:cnn.")
    data: Annotated[str, POSITIONAL] = Field(description="Images or a table, or sample:fashion-mnist.")
    limit: int | None = Field(
        default=None, ge=1, title="Inputs to score", description="How many inputs to score. By default, all."
    )
    skip: int = Field(default=0, ge=0, title="Starting at", description="The position of the first input, from 0.")
    config: RobustnessConfig = RobustnessConfig()
    model_options: ModelOptions = ModelOptions()
    data_options: DataOptions = DataOptions()

    def title(self) -> str:
        model, data = (PurePath(source.removeprefix(SAMPLE_PREFIX)).name for source in (self.model, self.data))
        return f"{model} on {data}, {NORM_NAMES[self.config.norm]}"

    def run(self, job: Job) -> RobustnessResult:
        import pandas as pd

        from core.base.exports import to_csv
        from core.models.pairing import load_pair
        from core.robustness.api import assess_robustness

        limit = None if self.skip else self.limit
        model, data = load_pair(self.model, self.data, self.model_options, self.data_options, part="test", limit=limit)
        if self.skip >= len(data):
            raise InputError(f"{data.name} has {len(data):,} inputs, so there is none at position {self.skip}.")
        if self.skip:
            wanted = slice(self.skip, self.limit and self.skip + self.limit)
            data = data.take(wanted) if data.positions is not None else data.take(wanted).drawn_from(len(data), wanted)
        result = assess_robustness(model, data, self.config, job.progress, job.spread)
        (job.files / "scores.csv").write_bytes(to_csv(pd.DataFrame(result.details())))
        return result
