"""A request is an analysis written down: which files, which settings."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar, Self

from core.base.progress import Progress
from core.base.result import Result
from core.base.settings import Settings
from core.runs.catalogue import ANALYSES
from core.runs.spread import Spread


@dataclass(frozen=True)
class Job:
    """What a request is given to work with."""

    progress: Progress
    spread: Spread
    files: Path
    """An existing folder for what the user takes home: a trained model, a CSV."""


class Request(Settings):
    """Its fields are the command's arguments. Its module imports no PyTorch until `run` is called."""

    command: ClassVar[str]
    result_type: ClassVar[type[Result]]

    @classmethod
    def from_stored(cls, fields: dict, version: int) -> Self:
        """As a run of this format meant it."""
        return cls.model_validate(fields)

    def run(self, job: Job) -> Result:
        """Load the inputs and call the method."""
        raise NotImplementedError

    def title(self) -> str:
        """A short name for the run, such as "cnn on fashion-mnist"."""
        raise NotImplementedError


def request_type(command: str) -> type[Request]:
    return resolve_name(ANALYSES[command].target)
