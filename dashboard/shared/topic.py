"""What a topic gives the shell. Each topic's folder fills it in, in its own `topic.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from core.base.result import Result
from core.runs.run import Run
from dashboard.shared.charts import Exhibit

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

PAGES = Path(__file__).parents[2] / "pages"

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Chapter:
    """The evidence for one part of a result that has several."""

    name: str
    title: str
    finding: str
    notes: Sequence[str]
    exhibits: Iterable[Exhibit]
    rows: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Topic(ABC, Generic[R]):
    """One question that netassay answers, with results of type R.

    The first page and the report load every topic. So a topic imports its form, view and lesson inside the methods
    that draw them: they bring in Streamlit, and a lesson brings in PyTorch.
    """

    name: str
    """Of its folder, its script in pages/ and its address."""
    title: str
    question: str
    method: str
    icon: str
    commands: tuple[str, ...]
    """The analyses whose runs its page shows. The sample run that it opens on is named after the first."""
    limits: tuple[str, ...]
    """What its results do not show. The report ends with these."""
    places_its_notes: bool = False
    """Whether `show_result` draws the result's notes. Otherwise they go under the finding."""

    @property
    def page(self) -> Path:
        return PAGES / f"{self.name}.py"

    @abstractmethod
    def exhibits(self, result: R) -> Iterable[Exhibit]:
        """The charts of one result, the most telling first."""

    def compared(self, results: Sequence[R], names: Sequence[str]) -> list[Exhibit]:
        """Charts that hold several results of one command at once, if the topic has any. `names` are the runs'."""
        return []

    def front_page(self, result: R, anchor: str) -> str:
        """HTML for the report's first page, in place of the exhibits. Chapters have the ids `anchor`-NAME."""
        return ""

    def chapters(self, result: R) -> list[Chapter]:
        return []

    @abstractmethod
    def show_form(self, form: "Form") -> None:
        """Draw the pickers and settings of a new run, ending with `form.run_button`."""

    @abstractmethod
    def show_result(self, result: R, run: Run) -> None:
        """Draw the evidence that goes under the finding."""

    @abstractmethod
    def load_lesson(self) -> Callable[[], None]:
        """Do the lesson's slow preparation, drawing nothing, and return the function that draws it."""
