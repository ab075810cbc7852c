"""The check of data, as the shell sees it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from core.checks.result import CheckResult
from core.runs.run import Run
from dashboard.checks import charts
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Topic

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

_LIMITS = (
    "A listed label is one that disagrees with the examples most like it. Look at it before you change it.",
    "A mistake that is made throughout, such as two classes with their names exchanged, looks like no mistake.",
    "Copies that were cropped, mirrored or turned are not found.",
    "Dark, blurred and off-topic images are those unlike the rest of their set. If most are so, none is listed.",
)


class CheckTopic(Topic[CheckResult]):
    def exhibits(self, result: CheckResult) -> Iterable[Exhibit]:
        return charts.exhibits(result)

    def show_form(self, form: "Form") -> None:
        from dashboard.checks.form import show

        show(form)

    def show_result(self, result: CheckResult, run: Run) -> None:
        from dashboard.checks.view import show

        show(result, run)

    def load_lesson(self) -> Callable[[], None]:
        from dashboard.checks.lesson import show

        return show


CHECKS = CheckTopic(
    name="checks",
    title="Data check",
    question="Is anything wrong with my data?",
    method="out-of-fold heads with a model of label noise",
    icon=":material/fact_check:",
    commands=("check",),
    limits=_LIMITS,
)
