"""What can be said about several runs together, on a page or in a report."""

from collections.abc import Sequence
from pathlib import Path

from core.base.result import Result
from core.base.source_names import file_name, told_apart
from core.runs.run import Run
from dashboard.shared.charts import Exhibit
from dashboard.shared.names import run_names
from dashboard.shared.options import options_of
from dashboard.shared.wording import cell
from dashboard.shell.topics import topic_of


def settings_of(run: Run) -> dict[str, str]:
    return _settings([run])[0]


def differing_settings(runs: Sequence[Run]) -> list[dict[str, str]]:
    """A row a run, if all are of one kind."""
    if len({run.command for run in runs}) > 1:
        return []
    settings, names = _settings(runs), run_names(runs)
    differing = [title for title in settings[0] if len({values[title] for values in settings}) > 1]
    return [
        {"Run": names[run]} | {title: values[title] or "automatic" for title in differing}
        for run, values in zip(runs, settings, strict=True)
        if differing
    ]


def _settings(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Each run's settings by title. Files go by their names, which differ if the files do."""
    requests = [run.request() for run in runs]
    values = [{option.title: option.value_in(request) for option in options_of(type(request))} for request in requests]
    items = [{title: value if isinstance(value, tuple) else (value,) for title, value in own.items()} for own in values]
    found = (item for own in items for listed in own.values() for item in listed)
    files = list(dict.fromkeys(item for item in found if isinstance(item, str) and Path(item).is_absolute()))
    names = dict(zip(files, told_apart([file_name(Path(file)) for file in files], files), strict=True))
    return [{title: cell([names.get(item, item) for item in listed]) for title, listed in own.items()} for own in items]


def joint_exhibits(runs: Sequence[Run], results: Sequence[Result]) -> list[Exhibit]:
    """Charts that hold all the runs at once, where their method has such charts."""
    alike = len(runs) > 1 and len({run.command for run in runs}) == 1
    names = run_names(runs)
    return topic_of(runs[0].command).compared(results, [names[run] for run in runs]) if alike else []
