"""netassay data: how a file was read."""

from typing import Annotated

from pydantic import Field

from core.base.settings import POSITIONAL
from core.data.options import AS_FOUND, DataOptions
from dashboard.cli.command import Command, Output


class DataCommand(Command):
    data: Annotated[str, POSITIONAL] = Field(
        title="Data", description="A file, folder or archive, sample:NAME, or mnist, fashion-mnist, cifar10, cifar100."
    )
    options: DataOptions = AS_FOUND

    def execute(self) -> Output:
        from core.data.summary import summarise

        summary = summarise(self.data, self.options)
        facts = {"summary": summary.sentence, "examples": summary.length, "notes": summary.notes}
        if summary.images is None:
            facts |= {"kind": "table", "columns": summary.rows}
        else:
            facts |= {"kind": "images", "shape": summary.shape, "classes": summary.rows}
        return Output("\n".join([summary.sentence, *summary.notes]), summary.rows, facts)
