"""Where a command puts its files, without destroying any of the user's own."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from core.base.errors import InputError
from core.base.files import home, replacing
from core.runs.request import Request
from core.runs.run import SAMPLE_RUNS, Run, runs_in

OVERWRITE_HELP = "Replace files that are in the way, even if netassay did not write them."

_FILE_NAMES = {
    "audit": r"summary\.md|scorecard\.json",
    "robustness": r"(scores|budgets|changes|damage)(-\d)?\.csv|adversarial(-\d)?\.npz|adversarial-png(-\d)?\.zip",
    "ownership": r"queries\.zip",
    "split": r"split\.zip|seal\.json",
    "forecast": r"",
    "theft-lab": r"(victim|extracted-(probabilities|labels)|fine-tuned|data-free|distilled|retrained|independent-\d+)"
    r"\.(safetensors|onnx)",
    "anomaly": r"scored\.csv|anomaly\.detector",
    "augment": r"(student|segmenter|teacher)\.(safetensors|onnx)|(soft|suspect)-labels\.csv|(transform|augmented)\.npz",
    "check": r"corrected-index\.csv|problems\.csv",
}
"""What each command may write. A name that is missing here is still protected, but only once the work is done."""


@dataclass(frozen=True)
class Destination:
    """The folder that --output names."""

    folder: Path
    overwrite: bool

    def check_before(self, request: Request) -> None:
        """Refuse now what would be refused after the work."""
        require_writable(self.folder)
        if self.folder.is_dir():
            self._require_free(path.name for path in self.folder.iterdir() if may_write(request, path.name))

    def receive(self, run: Run) -> None:
        """Copy the run's files. The copies get the permissions of any new file, not those of the private run."""
        files = {str(path.relative_to(run.folder / "files")): path for path in run.files}
        try:
            require_writable(self.folder)
            self._require_free(files, run)
        except InputError as error:
            raise InputError(f"{error} The run is saved: netassay resume {run.id} takes both options.") from error
        for name, path in files.items():
            with replacing(self.folder / name) as draft:
                shutil.copyfile(path, draft)

    def _require_free(self, names: Iterable[str], *also: Run) -> None:
        for name in sorted(names):
            path = self.folder / name
            if path.is_dir():
                raise InputError(f"{path} is a folder, where a file must go. Choose another --output.")
            if holds_something(path) and not self.overwrite and not _is_saved(path, name, also):
                raise in_the_way(path, "is not a copy of a saved run's file")


def may_write(request: Request, name: str) -> bool:
    """Whether a run of this request could make a file of this name."""
    settings = request.model_dump()
    not_written = {
        "queries.zip": not settings.get("export_queries"),
        "anomaly.detector": settings.get("detector"),
        "victim.safetensors": settings.get("victim"),
    }
    commands = [request.command, *(["augment", "check"] if settings.get("config", {}).get("fix") else [])]
    return not not_written.get(name) and any(re.fullmatch(_FILE_NAMES.get(each, ""), name) for each in commands)


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed. Choose another --output.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write in {nearest}. Choose another --output.")


def holds_something(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def in_the_way(path: Path, reason: str) -> InputError:
    return InputError(f"{path} would be lost: it {reason}. Choose another --output, or add --overwrite.")


def _is_saved(path: Path, name: str, also: Iterable[Run]) -> bool:
    """Whether some run holds the same bytes, so that replacing this copy loses nothing."""
    runs = [*also, *reversed(runs_in(home() / "runs")), *runs_in(SAMPLE_RUNS)]
    originals = (run.folder / "files" / name for run in runs)
    return any(original.is_file() and filecmp.cmp(original, path, shallow=False) for original in originals)
