"""The steps of an audit. Each calls one method, on as much data as its time allows."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.anomaly.fitting import FEWEST_ITEMS
from core.anomaly.result import AnomalyResult
from core.audit.clock import Allowance, OutOfTime, on_as_many_as_fit
from core.audit.config import AuditConfig
from core.audit.evidence import Evidence
from core.audit.rules import CheckName
from core.audit.subject import MOST_TESTED, SAMPLE_SIZE, Subject
from core.base.progress import Progress
from core.checks.api import check_data
from core.checks.config import CheckConfig
from core.checks.examples import read_examples
from core.checks.result import CheckResult
from core.data.dataset import Dataset
from core.data.load import load_table
from core.data.options import AS_FOUND, NO_LABEL, DataOptions
from core.data.sources import Source
from core.models.accuracy import measure_accuracy
from core.ownership.config import ForecastConfig
from core.ownership.forecast import forecast_ownership
from core.robustness.api import assess_robustness
from core.robustness.config import RobustnessConfig
from core.robustness.result import RobustnessResult
from core.runs.spread import Spread

StepName = Literal["attack", "accuracy", "damage", "data", "abnormal", "distance", "theft"]

_MOST_VALUES = 2**30
"""Of the images that are tested for accuracy: a gigabyte."""
_MOST_DISTANCES = 10


@dataclass(frozen=True)
class Task:
    """What a step is given."""

    subject: Subject
    config: AuditConfig
    """With its `eps` settled."""
    earlier: Evidence
    allowance: Allowance
    spread: Spread
    so_far: Callable[[Evidence], None]

    @property
    def common(self) -> dict[str, Any]:
        return {"seed": self.config.seed, "device": self.config.device}

    def fitted(self, work: Callable[[int, Progress], Evidence], first: int, most: int, progress: Progress) -> Evidence:
        return on_as_many_as_fit(work, first, most, self.allowance, progress, self.so_far)

    def assess(self, count: int, progress: Progress, **settings: Any) -> RobustnessResult:
        """A table is given whole, since changes are measured against the spread of its columns."""
        subject, config = self.subject, RobustnessConfig(norm="inf", **self.common, **settings)
        data = subject.first(len(subject.sample))
        return assess_robustness(subject.model, data, config, progress, spread=self.spread, limit=count)

    def detect(self, data: Source, progress: Progress, options: DataOptions = AS_FOUND) -> AnomalyResult:
        config = AnomalyConfig(**self.common, baselines=False)
        return detect_anomalies(data, None, config, progress, data_options=options, spread=self.spread)


def accuracy(task: Task, progress: Progress) -> Evidence:
    subject = task.subject

    def work(count: int, progress: Progress) -> Evidence:
        data = subject.to_test(count)
        found = measure_accuracy(subject.model, data, task.config.device, progress)
        return Evidence(accuracy=found, tested=list(data.names))

    most = min(subject.test_size, MOST_TESTED, max(SAMPLE_SIZE, _MOST_VALUES // math.prod(subject.sample.shape)))
    # Without its accuracy an audit says nothing, so the first few are tested whatever that takes.
    unhurried = replace(task, allowance=replace(task.allowance, deadline=math.inf))
    return unhurried.fitted(work, 64, most, progress)


def attack(task: Task, progress: Progress) -> Evidence:
    assert task.config.eps is not None
    shares = (0.25, 1) if task.subject.has_photographs else (0.25, 0.5, 1)
    budgets = [share * task.config.eps for share in shares]

    def work(count: int, progress: Progress) -> Evidence:
        result = task.assess(count, progress, eps=budgets, proof="never")
        return Evidence(attack=result.model_copy(update={"examples": result.examples[:1]}))

    return task.fitted(work, _first_count(task), min(SAMPLE_SIZE, len(task.subject.sample)), progress)


def damage(task: Task, progress: Progress) -> Evidence:
    def work(count: int, progress: Progress) -> Evidence:
        return Evidence(damage=task.assess(count, progress, damage=True))

    return task.fitted(work, _first_count(task), min(SAMPLE_SIZE, len(task.subject.sample)), progress)


def _first_count(task: Task) -> int:
    return 8 if task.subject.has_photographs else 64


def distance(task: Task, progress: Progress) -> Evidence:
    """The verdict rests on the attack, so CLEVER gets few samples where they are dear."""
    settings: dict[str, Any] = {"preset": "quick"}
    if task.subject.has_photographs:
        settings |= {"batches": 10, "batch_size": 4}

    def work(count: int, progress: Progress) -> Evidence:
        result = task.assess(count, progress, **settings)
        # Left to itself, a run on more inputs may give up a proof that this one's pace includes.
        if not result.no_proof:
            settings["proof"] = "always"
        return Evidence(distance=result)

    first = 3 if task.subject.has_photographs else 5
    return task.fitted(work, first, min(_MOST_DISTANCES, len(task.subject.sample)), progress)


def data(task: Task, progress: Progress) -> Evidence:
    """A sample would hide copies, so all is checked: if need be with quicker features."""
    subject = task.subject

    def check(progress: Progress, **settings: Any) -> CheckResult:
        return check_data(subject.found, CheckConfig(**task.common, **settings), progress, data_options=subject.options)

    if not subject.sample.is_images:
        return Evidence(data=check(task.allowance.guarding(progress)))
    with suppress(OutOfTime):
        return Evidence(data=check(task.allowance.shortened(0.8).foreseeing(progress)))
    note = (
        "Time was too short for a pretrained network to see all the images, so they were compared by edges and "
        "colours. That finds fewer wrong labels. Raise --time-budget for more."
    )
    return Evidence(data=check(task.allowance.guarding(progress), features="plain"), notes=[note])


def abnormal(task: Task, progress: Progress) -> Evidence:
    """The detector never sees the labels, which have a check of their own."""
    progress = task.allowance.guarding(progress)
    return _abnormal_images(task, progress) if task.subject.sample.is_images else _abnormal_rows(task, progress)


def _abnormal_images(task: Task, progress: Progress) -> Evidence:
    """The detector is for small images, where the check of the data could not seek off-topic ones.

    Among photographs it would flag what classes are often about, such as a scratch on a part.
    """
    subject, checked = task.subject, task.earlier.data
    if checked is None or "off-topic" not in checked.skipped:
        return Evidence()
    if not subject.has_photographs and len(checked.names) >= FEWEST_ITEMS:
        images = read_examples(subject.found, subject.options).images
        assert images is not None
        with suppress(OutOfTime):
            return Evidence(anomalies=[task.detect(Dataset(images.x, names=tuple(checked.names)), progress)])
    return Evidence(notes=["Only blank, dark and blurred images were sought as abnormal, and not off-topic ones."])


def _abnormal_rows(task: Task, progress: Progress) -> Evidence:
    subject = task.subject
    results = []
    for place, part in enumerate(subject.parts):
        options = subject.options.model_copy(update={"part": part or None})
        if label := load_table(subject.found, options).label:
            options = options.model_copy(
                update={"label": NO_LABEL, "ignore_columns": (*options.ignore_columns, label.name)}
            )
        stage = progress.part(place / len(subject.parts), (place + 1) / len(subject.parts))
        results.append(task.detect(subject.found, stage, options))
    return Evidence(anomalies=results)


def theft(task: Task, progress: Progress) -> Evidence:
    """The data goes by its path, so that a seal is found."""
    subject, config, progress = task.subject, ForecastConfig(**task.common), task.allowance.foreseeing(progress)
    source, options = subject.path or subject.found, subject.options
    forecast = forecast_ownership(
        subject.model, source, None, config, progress, data_options=options, spread=task.spread
    )
    return Evidence(forecast=forecast)


@dataclass(frozen=True)
class Step:
    work: Callable[[Task, Progress], Evidence]
    doing: str
    weight: float
    """Its claim on the time."""
    checks: tuple[CheckName, ...]
    needs_model: bool = True


STEPS: dict[StepName, Step] = {
    "attack": Step(attack, "Attacking the model", 20, ("attack",)),
    "accuracy": Step(accuracy, "Measuring accuracy", 15, ()),
    "damage": Step(damage, "Trying everyday damage", 20, ("damage",)),
    "data": Step(data, "Checking the data", 30, ("labels", "copies", "abnormal"), needs_model=False),
    "abnormal": Step(abnormal, "Seeking abnormal examples", 15, ("abnormal",), needs_model=False),
    "distance": Step(distance, "Seeking the smallest change", 15, ("distance",)),
    "theft": Step(theft, "Asking whether a theft could be proved", 40, ("theft",)),
}
"""In order. The attack leads because it breaks most models at once, which gives an early verdict."""


def why_not(step: StepName, subject: Subject) -> str:
    """Why a step does not apply, or ""."""
    if step in ("accuracy", "theft") and subject.sample.y is None:
        return "The data has no labels that fit the model's classes."
    if step == "damage" and not subject.sample.is_images:
        return "Everyday damage is done to images, and this is a table."
    if step == "theft" and not ("train" in subject.parts and len(subject.parts) > 1):
        return "To tell, the data needs a train part that the model learnt from, and a test part that it never saw."
    return ""
