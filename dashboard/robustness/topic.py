"""The robustness topic, as the shell sees it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from core.robustness.result import RobustnessResult
from core.runs.run import Run
from dashboard.robustness import charts
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Topic

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

_LIMITS = (
    "Only a proved radius, or a certified accuracy, says that no smaller change can fool the model.",
    "A CLEVER score is an estimate from sampled gradients, not a certificate. A smaller change may exist.",
    "The attack's distance is certain, since the example is in hand, but a stronger attack might find a closer one.",
    "Figures hold for the inputs tested, and for the norm or the damage named. Other changes may do more harm.",
    "Where a model masks its gradients, it gets no score, and the attack may understate its weakness.",
)


class RobustnessTopic(Topic[RobustnessResult]):
    def exhibits(self, result: RobustnessResult) -> Iterable[Exhibit]:
        return charts.exhibits(result)

    def compared(self, results: Sequence[RobustnessResult], names: Sequence[str]) -> list[Exhibit]:
        return charts.compared(results, names)

    def show_form(self, form: "Form") -> None:
        from dashboard.robustness.form import show

        show(form)

    def show_result(self, result: RobustnessResult, run: Run) -> None:
        from dashboard.robustness import view

        view.show(result, run)

    def load_lesson(self) -> Callable[[], None]:
        from dashboard.robustness import lesson

        lesson.prepare()
        return lesson.show


ROBUSTNESS = RobustnessTopic(
    name="robustness",
    title="Robustness",
    question="How large a change does it take to fool this model?",
    method="CLEVER",
    icon=":material/shield:",
    commands=("robustness",),
    limits=_LIMITS,
)
