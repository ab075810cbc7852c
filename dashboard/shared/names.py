"""Names that tell runs and uploads apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from core.runs.run import Run
from dashboard.shared.options import options_of
from dashboard.shared.wording import cell

K = TypeVar("K")

_LONGEST_VALUE, _MOST_DETAILS = 24, 2
"""Characters, and settings: about what a list of runs has room for."""
_TIMES = ("%d %b %H:%M", "%d %b %H:%M:%S", "%d %b %Y %H:%M:%S.%f")


def run_names(runs: Sequence[Run]) -> dict[Run, str]:
    """Each run's title. Where several have the same, it goes on with the settings that differ, or else the time."""
    names = {run: f"Sample: {run.title}" if run.is_sample else run.title for run in runs}
    for title, count in Counter(names.values()).items():
        if count > 1:
            twins = [run for run in names if names[run] == title]
            names |= {run: f"{title}{detail}" for run, detail in zip(twins, _details(twins), strict=True)}
    return dated_apart(names, {run: run.created for run in runs})


def _details(twins: Sequence[Run]) -> list[str]:
    """The first few short settings in which runs differ, such as ", seed 2"."""
    details = [""] * len(twins)
    if len({run.command for run in twins}) > 1:
        return details
    requests = [run.request() for run in twins]
    used = 0
    for option in options_of(type(requests[0])):
        values = [cell(option.value_in(request)) or "automatic" for request in requests]
        tells_more = len(set(zip(details, values, strict=True))) > len(set(details))
        if tells_more and max(map(len, values)) <= _LONGEST_VALUE and used < _MOST_DETAILS:
            details = [
                f"{detail}, {option.title.lower()} {value}" for detail, value in zip(details, values, strict=True)
            ]
            used += 1
    return details


def dated_apart(names: Mapping[K, str], times: Mapping[K, datetime]) -> dict[K, str]:
    """Equal names get their time, as exactly as it takes."""
    apart = dict(names)
    for form in _TIMES:
        counts = Counter(apart.values())
        apart |= {key: f"{names[key]}, of {times[key]:{form}}" for key, name in apart.items() if counts[name] > 1}
    return apart
