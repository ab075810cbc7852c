"""The audit, as the shell sees it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from core.audit.result import AuditResult
from core.runs.run import Run
from dashboard.audit import page_one
from dashboard.audit.evidence import chapters_on
from dashboard.shared.charts import Exhibit, Gallery
from dashboard.shared.topic import Chapter, Topic

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

_LIMITS = (
    "The grading rules are conventions. Whether a model is good enough depends on what a mistake costs.",
    "Attack and damage are tried on a sample of the examples, as large as the time budget allows.",
    "A pass under attack says that this attack failed. A stronger one, or a change of another kind, may succeed.",
    "The figures hold for data like these. The audit does not look at fairness, privacy or drift.",
)


class AuditTopic(Topic[AuditResult]):
    def exhibits(self, result: AuditResult) -> Iterable[Exhibit]:
        yield Exhibit("Verdicts", result.about_accuracy, Gallery(page_one.verdicts(result, brief=True)))
        if accuracy := result.evidence.accuracy:
            yield Exhibit("Accuracy by class", page_one.ABOUT_CLASSES, Gallery(page_one.classes(accuracy)))

    def front_page(self, result: AuditResult, anchor: str) -> str:
        return page_one.whole(result, anchor, {chapter.name for chapter in self.chapters(result)})

    def chapters(self, result: AuditResult) -> list[Chapter]:
        return [chapter for verdict in result.checks for chapter in chapters_on(result, verdict)]

    def show_form(self, form: "Form") -> None:
        from dashboard.audit.form import show

        show(form)

    def show_result(self, result: AuditResult, run: Run) -> None:
        from dashboard.audit.view import show

        show(result, run)

    def load_lesson(self) -> Callable[[], None]:
        from dashboard.audit.lesson import show

        return show


AUDIT = AuditTopic(
    name="audit",
    title="Audit",
    question="Is this model sound?",
    method="all the others, graded by a few rules",
    icon=":material/checklist:",
    commands=("audit",),
    limits=_LIMITS,
    places_its_notes=True,
)
