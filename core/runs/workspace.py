"""One person's saved runs, uploads and cache."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from secrets import token_hex
from typing import Literal

from core.base.cache import prune_cache
from core.base.errors import InputError
from core.base.files import OWNER_ONLY, folder_bytes, make_folder, retry_while_in_use, write_whole
from core.runs.request import Request
from core.runs.run import SAMPLE_RUNS, Run, runs_in

UploadKind = Literal["models", "data", "other"]


@dataclass(frozen=True)
class Workspace:
    folder: Path
    most_bytes: int | None = field(default=None, compare=False)

    @classmethod
    def of(cls, run: Run) -> "Workspace":
        """The one whose `new_run` made this run, without its limit."""
        return cls(run.folder.parents[1])

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def make_room(self, size: int = 0) -> None:
        """See that this many more bytes fit, at the cache's cost if need be. Raises InputError if they do not."""
        if self.most_bytes is None or folder_bytes(self.folder) + size <= self.most_bytes:
            return
        needed = folder_bytes(self.folder) - folder_bytes(self.cache) + size
        if needed > self.most_bytes:
            raise InputError(
                f"Your uploads and runs would take {needed / 1e6:,.1f} MB, and this server gives each visitor "
                f"{self.most_bytes / 1e6:,g} MB. Delete some of them under History."
            )
        prune_cache(self.cache, self.most_bytes - needed)

    def new_run(self, request: Request, started_in: Path | None = None) -> Run:
        self.make_room()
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
            self.make_room(sum(map(len, contents.values())))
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
        """Delete one of `uploads`, and the cache, which does not record what came from where."""
        shutil.rmtree(upload if upload.is_dir() else upload.parent)
        prune_cache(self.cache, 0)

    def delete(self, run: Run) -> None:
        """Delete one of `runs`, and the cache."""
        run.delete()
        prune_cache(self.cache, 0)


def _entry(folder: Path) -> Path:
    files = list(folder.iterdir())
    return files[0] if len(files) == 1 else folder
