"""`netassay split`: a saved run, whose split is also unpacked into a folder that is never overwritten."""

import zipfile
from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.base.errors import InputError
from core.base.files import write_whole
from core.base.settings import POSITIONAL
from core.data.options import DataOptions
from core.ownership.config import SEAL_NAME, SPLIT_NAME, SplitConfig
from core.ownership.request import SplitRequest
from dashboard.cli import analysis
from dashboard.cli.command import Command, Output
from dashboard.cli.destination import require_writable


class SplitCommand(Command):
    data: Annotated[str, POSITIONAL] = Field(description=SplitRequest.model_fields["data"].description)
    output: str = Field(default="split", description="The folder for the two sets and the seal.")
    config: SplitConfig = SplitConfig()
    data_options: DataOptions = DataOptions()

    def execute(self) -> Output:
        folder = Path(self.output).expanduser()
        require_writable(folder)
        _require_free([folder / SEAL_NAME])
        request = SplitRequest(data=self.data, config=self.config, data_options=self.data_options)
        done = analysis.start(request, analysis.Delivery())
        with zipfile.ZipFile(next(path for path in done.data["files"] if Path(path).name == SPLIT_NAME)) as archive:
            paths = [folder / name for name in archive.namelist()]
            _require_free(paths)
            for path in paths:
                write_whole(path, archive.read(path.name))
        lines = [
            done.data["finding"],
            *done.data["notes"],
            f"Saved as run {done.data['run']}.",
            f"Files in {self.output}: {', '.join(path.name for path in paths)}",
        ]
        return Output("\n".join(lines), done.rows, done.data | {"files": list(map(str, paths))})


def _require_free(paths: list[Path]) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists, and an earlier split may be evidence. Choose another --output.")
