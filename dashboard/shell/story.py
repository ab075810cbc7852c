"""The story that the guided demo tells and the overview sums up. The words set the scene; every figure is a run's."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from core.base.files import SAMPLE_PREFIX
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Topic
from dashboard.shell import story_answers as answers
from dashboard.shell import story_charts as charts


@dataclass(frozen=True)
class Step:
    title: str
    story: str
    """It ends on the question that `answer` answers."""
    sample: str
    answer: Callable[[Any], str]
    exhibits: Callable[[Any], list[Exhibit]]
    widths: tuple[int, ...] = ()
    """Of its charts, if they differ."""

    @property
    def run_id(self) -> str:
        return f"{SAMPLE_PREFIX}{self.sample}"


STEPS = (
    Step(
        "A change too faint to see",
        "Picture a flower shop whose small network sorts customers' photographs into five kinds. "
        "How much would someone have to alter a photograph to have it filed wrongly?",
        "flowers-robustness",
        answers.smallest_change,
        charts.smallest_change,
    ),
    Step(
        "One defence works",
        "The shop tries two defences. “hardened” is retrained on attacked photographs. “masked” only hides the "
        "gradients that simple attacks follow. Which of them helps?",
        "flowers-defences",
        answers.defences,
        charts.defences,
    ),
    Step(
        "Faulty flowers are caught",
        "A camera watches the packing line, and a detector has seen only good flowers on it. Here the shots are "
        "simulated from four photographs, with faults painted on. Does it notice faults that it was never shown?",
        "flowers-anomaly",
        answers.anomalies,
        charts.anomalies,
    ),
    Step(
        "Wrong labels are found",
        "The shop gathers photographs for a new model, and here 50 of them have been put in the wrong folder on "
        "purpose. Can they be found without looking through them all?",
        "flowers-check",
        answers.wrong_labels,
        charts.wrong_labels,
    ),
    Step(
        "A better model is trained",
        "Nobody has time to correct those labels. The improved recipe weighs each one against a teacher that never "
        "saw it. Does that beat plain training, given the same time?",
        "flowers-augment",
        answers.recipes,
        charts.recipes,
    ),
    Step(
        "A stolen copy is identified",
        "The shop splits its photographs at random, and trains a model on the private half alone. Then two rivals "
        "appear, and one of them took that model and trained it further. Can their answers alone show which?",
        "flowers-ownership",
        answers.theft,
        charts.theft,
    ),
    Step(
        "One audit asks it all",
        "A manager wants one answer. So one command puts the shop's first network and its photographs through every "
        "check, and grades each. Is this model sound, and what should be done first?",
        "audit",
        attrgetter("finding"),
        charts.audit,
        widths=(2, 3),
    ),
)


def step_on(topic: Topic) -> Step:
    """The step that answers a topic's own question."""
    return next(step for step in STEPS if step.sample.removeprefix("flowers-") == topic.commands[0])
