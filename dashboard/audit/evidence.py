"""What stands behind each verdict: its method's own finding and charts."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from core.audit.result import AuditResult, Verdict
from core.base.result import Result
from core.checks.result import JUNK, CheckResult
from dashboard.anomaly.topic import ANOMALY
from dashboard.checks import charts as check_charts
from dashboard.ownership.topic import OWNERSHIP
from dashboard.robustness.topic import ROBUSTNESS
from dashboard.shared.charts import Exhibit
from dashboard.shared.topic import Chapter, Topic

_MOST_CHARTS = 2
_OF_THE_DATA: dict[str, tuple[tuple[str, ...], Callable[[CheckResult], Iterable[Exhibit]]]] = {
    "labels": (("wrong-label",), check_charts.doubted_labels),
    "copies": (("duplicate", "leak"), check_charts.copied_images),
    "abnormal": (JUNK, check_charts.poor_images),
}


def chapters_on(result: AuditResult, verdict: Verdict) -> list[Chapter]:
    evidence, name = result.evidence, verdict.name
    if verdict.status == "skipped":
        return []
    if name in ("attack", "distance", "damage"):
        return [_chapter(verdict, ROBUSTNESS, getattr(evidence, name))]
    if name == "theft":
        return [_chapter(verdict, OWNERSHIP, evidence.forecast)]
    assert evidence.data is not None
    detected = [_chapter(verdict, ANOMALY, one) for one in evidence.anomalies if name == "abnormal" and one.clear_count]
    listed = _listed(verdict, evidence.data)
    return detected if detected and not listed.rows else [listed, *detected]


def _chapter(verdict: Verdict, topic: Topic[Any], result: Result | None) -> Chapter:
    assert result is not None
    charts = islice(topic.exhibits(result), _MOST_CHARTS)
    rows = result.details() if topic is ANOMALY else []
    # Robustness's notes are about its own files and settings, which an audit does not have.
    notes = [] if topic is ROBUSTNESS else result.notes
    return Chapter(verdict.name, verdict.title, result.finding, notes, charts, rows)


def _listed(verdict: Verdict, result: CheckResult) -> Chapter:
    """The one check of the data is evidence for three verdicts, and each gets its own part of it."""
    kinds, pictures = _OF_THE_DATA[verdict.name]
    rows = [row for row in result.details() if any(problem in kinds for problem in row["Problems"])]
    notes = result.notes if verdict.name == "labels" else []
    return Chapter(verdict.name, verdict.title, verdict.finding, notes, pictures(result), rows)
