"""One person's saved runs and uploads."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from secrets import token_hex
from typing import Literal

from core.base.errors import InputError
from core.base.files import OWNER_ONLY, make_folder, retry_while_in_use, write_whole
from core.runs.request import Request
from core.runs.run import SAMPLE_RUNS, Run, runs_in

UploadKind = Literal["models", "data", "other"]


@dataclass(frozen=True)
class Workspace:
    folder: Path

    def new_run(self, request: Request, started_in: Path | None = None) -> Run:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(3)}"
        return Run.create(self.folder / "runs" / name, request, started_in)

    def runs(self) -> list[Run]:
        """Newest first."""
        return sorted(runs_in(self.folder / "runs"), key=lambda run: run.created, reverse=True)

    def problems(self) -> dict[str, str]:
        """By id, what is wrong with the runs that `runs` leaves out."""
        return {run.id: run.problem for run in runs_in(self.folder / "runs", sound=False)}

    def find(self, run_id: str) -> Run:
        """One of this person's runs, or a sample. The id is compared, never used as a path."""
        for run in runs_in(self.folder / "runs") + runs_in(SAMPLE_RUNS):
            if run.id == run_id:
                return run
        raise InputError(self.problems().get(run_id, f"There is no saved run named {run_id}."))

    def store(self, kind: UploadKind, files: Mapping[str, bytes]) -> Path:
        """Keep files that were uploaded together. Returns the file if there is one, else their folder."""
        contents = {PureWindowsPath(name).name: content for name, content in files.items()}
        if len(contents) < len(files) or not all(name.strip(". ") for name in contents):
            raise InputError("Each uploaded file needs a name of its own. To keep folders, upload a zip of them.")
        digest = hashlib.sha256()
        for name, content in sorted(contents.items()):
            digest.update(name.encode() + hashlib.sha256(content).digest())
        folder = self.folder / "uploads" / kind / digest.hexdigest()[:16]
        if not folder.exists():
            draft = folder.with_name(f".{token_hex(8)}")
            make_folder(folder.parent)
            try:
                draft.mkdir(OWNER_ONLY)
                for name, content in contents.items():
                    write_whole(draft / name, content)
                retry_while_in_use(lambda: draft.rename(folder))
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        folder.touch()
        return _entry(folder)

    def uploads(self, kind: UploadKind) -> list[Path]:
        """What `store` returned, newest first."""
        folders = (self.folder / "uploads" / kind).glob("[!.]*")
        return [_entry(folder) for folder in sorted(folders, key=lambda path: path.stat().st_mtime, reverse=True)]

    def forget(self, upload: Path) -> None:
        """Delete one of `uploads`."""
        shutil.rmtree(upload if upload.is_dir() else upload.parent)


def _entry(folder: Path) -> Path:
    files = list(folder.iterdir())
    return files[0] if len(files) == 1 else folder
