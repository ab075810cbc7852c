"""What can be said about several runs together, on a page or in a report."""

from collections.abc import Sequence

from core.base.result import Result
from core.runs.run import Run
from dashboard.shared.charts import Exhibit
from dashboard.shared.options import options_of
from dashboard.shared.wording import cell
from dashboard.shell.topics import topic_of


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
    alike = len(runs) > 1 and len({run.command for run in runs}) == 1
    return topic_of(runs[0].command).compared(results) if alike else []
