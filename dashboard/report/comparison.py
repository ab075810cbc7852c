"""What can be said about several runs together, on a page or in a report."""

from collections.abc import Sequence

from core.base.result import Result
from core.runs.run import Run
from dashboard.charts.base import Exhibit
from dashboard.options import options_of
from dashboard.topics import topic_of
from dashboard.wording import cell


def settings_of(run: Run) -> dict[str, str]:
    request = run.request()
    return {option.title: cell(option.value_in(request)) for option in options_of(type(request))}


def differing_settings(runs: Sequence[Run]) -> list[dict[str, str]]:
    """A row a run, if all are of one kind."""
    if len({run.command for run in runs}) > 1:
        return []
    settings = [settings_of(run) for run in runs]
    differing = [name for name in settings[0] if len({values[name] for values in settings}) > 1]
    return [{name: values[name] for name in differing} for values in settings if differing]


def joint_exhibits(runs: Sequence[Run], results: Sequence[Result]) -> list[Exhibit]:
    """Charts that hold all the runs at once, where their method has such charts."""
    charts = topic_of(runs[0].command).charts
    alike = len(runs) > 1 and len({run.command for run in runs}) == 1
    return charts.compared(results) if alike and hasattr(charts, "compared") else []
