"""The ownership topic, as the shell sees it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from core.runs.run import Run
from dashboard.ownership import charts
from dashboard.ownership.charts import AnyResult
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Topic

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

_LIMITS = (
    "“Used” shows that the private data shaped the model, directly or through another model. It does not show who "
    "did that, whether they knew, or whether they had permission.",
    "“Inconclusive” is not proof of innocence. A copy can escape if it saw little of the data or remembers little.",
    "The test assumes that the private and public sets are a random split. The checks catch many departures from "
    "that, but only a seal made before training rules them all out.",
    "Someone who picks the two sets after seeing a suspect, or tries again until a test succeeds, can frame it.",
)


class OwnershipTopic(Topic[AnyResult]):
    def exhibits(self, result: AnyResult) -> Iterable[Exhibit]:
        return charts.exhibits(result)

    def show_form(self, form: "Form") -> None:
        from dashboard.ownership.form import show

        show(form)

    def show_result(self, result: AnyResult, run: Run) -> None:
        from dashboard.ownership import view

        view.show(result, run)

    def load_lesson(self) -> Callable[[], None]:
        from dashboard.ownership import lesson

        return lesson.show


OWNERSHIP = OwnershipTopic(
    name="ownership",
    title="Ownership",
    question="Was that model built from my data?",
    method="Dataset Inference",
    icon=":material/fingerprint:",
    commands=("ownership", "split", "forecast", "theft-lab"),
    limits=_LIMITS,
)
