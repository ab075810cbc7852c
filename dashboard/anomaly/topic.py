"""The anomaly topic, as the shell sees it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from core.anomaly.result import AnomalyResult
from core.runs.run import Run
from dashboard.anomaly import charts
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Topic

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

_LIMITS = (
    "A flag means unlike the training data. It does not mean harmful, and a fault that looks normal is missed.",
    "The false-alarm rate holds for new data from the same source as the training data. Drift raises it.",
    "In a file with anomalies mixed in, a large group of similar anomalies is learnt as normal.",
    "Photographs are judged patch by patch. A defect much smaller than a patch, or a missing part, can pass.",
)


class AnomalyTopic(Topic[AnomalyResult]):
    def exhibits(self, result: AnomalyResult) -> Iterable[Exhibit]:
        return charts.exhibits(result)

    def show_form(self, form: "Form") -> None:
        from dashboard.anomaly.form import show

        show(form)

    def show_result(self, result: AnomalyResult, run: Run) -> None:
        from dashboard.anomaly import view

        view.show(result, run)

    def load_lesson(self) -> Callable[[], None]:
        from dashboard.anomaly import lesson

        return lesson.show


ANOMALY = AnomalyTopic(
    name="anomaly",
    title="Anomalies",
    question="Which records or images are abnormal?",
    method="MemAAE",
    icon=":material/troubleshoot:",
    commands=("anomaly",),
    limits=_LIMITS,
)
