"""`netassay split`: a random private/public split, sealed before training."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.base.errors import InputError
from core.base.files import write_whole
from core.base.settings import POSITIONAL
from core.data.options import DataOptions
from core.ownership.config import SplitConfig
from dashboard.cli.command import Command, Output


class SplitCommand(Command):
    data: Annotated[str, POSITIONAL] = Field(description="Labelled images or a labelled table.")
    output: str = Field(default="split", description="The folder for the two sets and the seal.")
    config: SplitConfig = SplitConfig()
    data_options: DataOptions = DataOptions()

    def execute(self) -> Output:
        from core.ownership.exports import advice, split_into_files

        split, files = split_into_files(self.data, self.data_options, self.config)
        paths = {Path(self.output).expanduser() / name: content for name, content in files.items()}
        if taken := [path for path in paths if path.exists()]:
            raise InputError(f"{taken[0]} exists, and an earlier split may be evidence. Choose another --output.")
        for path, content in paths.items():
            write_whole(path, content)
        counts = {"private": len(split.private), "public": len(split.public)}
        lines = [advice(split), *split.private.notes, f"Files in {self.output}: {', '.join(files)}"]
        return Output("\n".join(lines), data={**counts, "digest": split.seal.digest(), "files": list(map(str, paths))})
