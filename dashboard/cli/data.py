"""netassay data: how a file was read."""

from typing import Annotated, Literal

from pydantic import Field

from core.base.settings import POSITIONAL, Device
from core.checks.needs import TO_CHECK
from core.data.needs import ANYTHING, TO_CLASSIFY, TO_COMPARE, Needs
from core.data.options import AS_FOUND, DataOptions, Part
from dashboard.cli.command import Command, Output


class DataCommand(Command):
    data: Annotated[str, POSITIONAL] = Field(
        title="Data", description="A file, folder or archive, sample:NAME, or mnist, fashion-mnist, cifar10, cifar100."
    )
    analysis: Literal["robustness", "ownership", "anomaly", "augment", "check"] | None = Field(
        default=None, description="Show the data as this analysis reads it: its image size, and the columns it uses."
    )
    device: Device = Field(
        default="auto", description="Where that analysis would compute: augment's image size follows it."
    )
    options: DataOptions = AS_FOUND

    def execute(self) -> Output:
        from core.data.summary import summarise
        from core.data.together import Input

        part: Part = "test" if self.analysis == "robustness" else "train"
        (summary,) = summarise([Input(self.data, self.options, part)], self._needs())
        facts = {"summary": summary.sentence, "examples": summary.length, "notes": summary.notes}
        if summary.images is None:
            facts |= {"kind": "table", "columns": summary.rows}
        else:
            facts |= {"kind": "images", "shape": summary.shape, "classes": summary.rows}
        return Output("\n".join([summary.sentence, *summary.notes]), summary.rows, facts)

    def _needs(self) -> Needs:
        if self.analysis == "anomaly":
            from core.anomaly.needs import needs_of

            return needs_of()
        if self.analysis == "augment":
            from core.augmentation import config, needs
            from core.base.devices import choose_device

            return needs.needs_of(config.AugmentConfig(), on_gpu=choose_device(self.device).type == "cuda")
        fixed = {"robustness": TO_CLASSIFY, "ownership": TO_COMPARE, "check": TO_CHECK}
        return fixed.get(self.analysis or "", ANYTHING)
