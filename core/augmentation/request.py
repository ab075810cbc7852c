"""`netassay augment`."""

from typing import Annotated, Self

from pydantic import Field

from core.augmentation.config import AugmentConfig
from core.augmentation.result import AugmentResult
from core.base.settings import POSITIONAL, Prefix
from core.base.source_names import short_name
from core.data.options import DataOptions, SourceOptions
from core.models.options import ModelOptions
from core.runs.request import Job, Request


class AugmentRequest(Request):
    command = "augment"
    result_type = AugmentResult

    data: Annotated[str, POSITIONAL] = Field(title="Data", description="Images with labels, or with masks.")
    from_: str | None = Field(
        default=None,
        title="Start from",
        description="A model to improve or harden: a file, a sample such as sample:cnn, or timm/NAME. You get it back "
        "in its own architecture, with its accuracy before and after.",
    )
    test: str | None = Field(
        default=None,
        title="Test data",
        description="Images to test on. By default the data's own test part, or else a fifth of it.",
    )
    limit: int | None = Field(
        default=None, ge=25, title="Images", description="Use at most this many images to train, and to test."
    )
    config: AugmentConfig = AugmentConfig()
    model_options: ModelOptions = ModelOptions()
    data_options: DataOptions = DataOptions()
    test_options: Annotated[SourceOptions, Prefix("test")] = SourceOptions()

    @classmethod
    def from_stored(cls, fields: dict, version: int) -> Self:
        """Before format 3, every comparison was at equal steps, with teachers like the student."""
        if version < 3:
            fields = fields | {"config": {"equal": "steps", "teacher": "same-network"} | fields.get("config", {})}
        return cls.model_validate(fields)

    def run(self, job: Job) -> AugmentResult:
        from core.augmentation.api import compare_augmentations

        return compare_augmentations(
            self.data,
            self.test,
            self.config,
            job.progress,
            spread=job.spread,
            data_options=self.data_options,
            test_options=self.test_options,
            limit=self.limit,
            model=self.from_,
            model_options=self.model_options,
            output=job.files,
        )

    def title(self) -> str:
        name = short_name(self.data)
        if self.from_:
            name = f"{short_name(self.from_)} on {name}"
        if self.config.hardens:
            name += ", hardened"
        return f"{name}, {self.config.label_noise:.0%} wrong labels" if self.config.label_noise else name
