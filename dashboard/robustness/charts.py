"""Which charts a result gets, on its own or beside others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from core.robustness.result import REVISION, RobustnessResult
from core.robustness.wording.distances import typical_input
from core.robustness.wording.ranking import comparable, ranking
from dashboard.robustness import accuracy_charts, distance_charts, input_charts
from dashboard.robustness.comparison_charts import models_exhibits
from dashboard.shared.charts import Exhibit
from dashboard.shared.wording import abridged


def caution(result: RobustnessResult) -> str:
    """What a reader must know of a result from before scores were checked against the slopes near the boundary."""
    if result.revision >= REVISION:
        return ""
    return (
        "An earlier version of netassay saved this run, with a weaker attack and no proof. Its scores can be too high, "
        "so smaller changes may well flip these predictions. Run it again before you rely on it."
    )


def exhibits(result: RobustnessResult) -> Iterator[Exhibit]:
    if result.versus:
        yield from side_by_side(result)
        for each in result.each:
            first = next(exhibits(each))
            yield Exhibit(f"{each.model}: {first.title.lower()}", f"{each.finding} {first.caption}", first.figure)
        return
    if result.inputs:
        yield from _distance_exhibits(result)
    if result.budgets:
        yield accuracy_charts.budgets_exhibit(result)
        yield from (accuracy_charts.example_exhibit(result, example) for example in result.examples[:1])
    if result.damage:
        yield accuracy_charts.damage_exhibit(result)
        yield accuracy_charts.damage_pictures_exhibit(result, 3)


def _distance_exhibits(result: RobustnessResult) -> Iterator[Exhibit]:
    item = typical_input(result)
    first = input_charts.attack_exhibit(result, item)
    yield replace(first, caption=f"{caution(result)} {first.caption}".strip())
    if len(result.counted) > 1:
        yield distance_charts.inputs_exhibit(result)
        yield distance_charts.accuracy_exhibit(result)
        yield distance_charts.distribution_exhibit(result)
        yield distance_charts.classes_exhibit(result)
    elif item.targets:
        yield input_charts.three_numbers_exhibit(result, item)
    if item.targets and item.score is not None:
        yield from (input_charts.maxima_exhibit(item), input_charts.targets_exhibit(result, item))
    if result.config.compare and result.counted:
        yield distance_charts.methods_exhibit(result)


def side_by_side(result: RobustnessResult) -> list[Exhibit]:
    """For the models of one run, whose finding is already their ranking."""
    return models_exhibits(result.each, [each.model for each in result.each]) if comparable(result.each) else []


def compared(results: Sequence[RobustnessResult], run_names: Sequence[str]) -> list[Exhibit]:
    """For separate runs. The first caption holds the ranking."""
    models = [each for result in results for each in result.each]
    if not comparable(models):
        return []
    names = [
        f"{each.model} in “{name}”" if result.versus else f"“{name}”"
        for result, name in zip(results, run_names, strict=True)
        for each in result.each
    ]
    names = abridged(names)
    first, *rest = models_exhibits(models, names)
    if any(map(caution, models)):
        verdict = (
            "Some of these runs are from an earlier version, whose attack was too weak to rank models. Run them again."
        )
    else:
        apart = "These were separate runs. In one run of several models, each is also tried with the others' examples."
        verdict = f"{ranking(models, names)} {apart}"
    return [replace(first, caption=f"{verdict} {first.caption}"), *rest]
