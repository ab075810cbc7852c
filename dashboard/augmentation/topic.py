"""The augmentation topic, as the shell sees it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from core.augmentation.result import AugmentResult
from core.runs.run import Run
from dashboard.augmentation import charts
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Topic

if TYPE_CHECKING:
    from dashboard.shared.widgets.form import Form

_LIMITS = (
    "The ranking holds for this network, data and length of training. Cutout and CutMix gain from longer training.",
    "Equal time is shared out by an estimate of each network's arithmetic. The measured seconds stand beside it.",
    "Hardening holds for the budget and the kinds of damage trained on. It is measured by attack, not proved.",
    "A doubted label is one that models disagree with. It may be a hard or unusual image, so look before changing it.",
    "Test labels are taken as right. Wrong ones raise every recipe's error, and the model's probabilities are "
    "calibrated to them.",
)


class AugmentationTopic(Topic[AugmentResult]):
    def exhibits(self, result: AugmentResult) -> Iterable[Exhibit]:
        return charts.exhibits(result)

    def show_form(self, form: "Form") -> None:
        from dashboard.augmentation.form import show

        show(form)

    def show_result(self, result: AugmentResult, run: Run) -> None:
        from dashboard.augmentation import view

        view.show(result, run)

    def load_lesson(self) -> Callable[[], None]:
        from dashboard.augmentation import lesson

        return lesson.show


AUGMENTATION = AugmentationTopic(
    name="augmentation",
    title="Augmentation",
    question="Can better patches and labels train a better model?",
    method="GAN patches with distilled labels",
    icon=":material/auto_fix_high:",
    commands=("augment",),
    limits=_LIMITS,
)
