"""Page one as HTML that carries its own styles, so that the page and the report show it alike."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from core.audit.result import AuditResult, Verdict
from core.audit.rules import MEASURES
from core.models.accuracy import Accuracy
from core.robustness.wording.units import percent
from dashboard.shared.colours import BLUE, RED, faded

ABOUT_CLASSES = "A row is a true class, and its cells count the model's answers: blue if right, and red if wrong."
_MOST_CLASSES = 12
"""With more, a matrix does not fit on the page. The weakest are listed instead."""


def whole(result: AuditResult, anchor: str, with_evidence: Collection[str]) -> str:
    """For the report. A verdict links to the element whose id is `anchor`, a hyphen and its name."""
    return str(_macros().whole(result, anchor, with_evidence))


def verdicts(result: AuditResult, brief: bool) -> str:
    return str(_macros().verdicts(result, brief))


def line(result: AuditResult, verdict: Verdict) -> str:
    return str(_macros().line(result, verdict))


def classes(accuracy: Accuracy) -> str:
    return str(_macros().classes(accuracy))


def changes(result: AuditResult) -> str:
    return str(_macros().changes(result))


@cache
def _macros() -> Any:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.filters["percent"] = percent
    templates.globals |= {"shade": _shade, "MEASURES": MEASURES, "MOST": _MOST_CLASSES, "ABOUT": ABOUT_CLASSES}
    return templates.get_template("page_one.html").module


def _shade(count: int, of: int, is_right: bool) -> str:
    """By the root of the share, so that a few mistakes still show."""
    return faded(BLUE if is_right else RED, round(0.6 * (count / of) ** 0.5, 2))
