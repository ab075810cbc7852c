"""What the user takes home: a summary for a pull request, and the scorecard that a later audit is compared with."""

import re
from pathlib import Path

from core.audit.result import AuditResult
from core.audit.scorecard import SCORECARD_FILE
from core.base.files import write_whole

SUMMARY_FILE = "summary.md"
_MARKS = {"pass": "✅ pass", "warn": "⚠️ warn", "fail": "❌ fail", "skipped": "➖ skipped"}


def write_files(folder: Path, result: AuditResult) -> None:
    write_whole(folder / SUMMARY_FILE, markdown(result).encode())
    write_whole(folder / SCORECARD_FILE, result.scorecard.model_dump_json().encode())


def markdown(result: AuditResult) -> str:
    lines = [f"### Audit of {_text(result.model)} on {_text(result.data)}", "", _text(result.finding), ""]
    lines += [_text(result.about_accuracy), "", "| Verdict | Check | Finding |", "|---|---|---|"]
    lines += [f"| {_MARKS[verdict.status]} | {verdict.title} | {_text(verdict.finding)} |" for verdict in result.asked]
    if result.requirements:
        lines.append("")
    for one in result.requirements:
        mark, rule = "✅ Met" if one.met else "❌ Not met", " ".join(one.rule.split())
        lines.append(f"- {mark}: `{rule}` ({_text(one.reason[:-1])})")
    return "\n".join([*lines, ""])


def _text(text: str) -> str:
    """Names from users' files stay text: no markup, and no link, mention or issue that a forge would make of them."""
    unlinked = re.sub(r"(?<=[@#])|(?<=:)(?=\S)|(?<=www)(?=\.)", "\u2060", " ".join(text.split()))
    return re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", unlinked)
