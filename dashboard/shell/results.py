"""A finished run: its finding, its topic's evidence, and its downloads."""

from collections.abc import Sequence

import streamlit as st

from core.base.exports import to_json
from core.base.result import Result
from core.runs.run import Run
from dashboard.shared.command_line import command_line
from dashboard.shared.widgets.runs import result_of
from dashboard.shared.widgets.text import finding, notes, plain
from dashboard.shared.wording import duration
from dashboard.shell.topics import topic_of


def show_run(run: Run) -> None:
    result = result_of(run)
    finding(result.finding, run.command)
    topic = topic_of(run.command)
    if not topic.places_its_notes:
        notes(result.notes, run.command)
    topic.show_result(result, run)
    st.divider()
    _downloads(run, result)


def report_button(runs: Sequence[Run], key: str, disabled: bool = False) -> None:
    def write() -> str:
        from dashboard.shell.report.render import render_report

        return render_report(runs)

    hint = "One HTML file that opens offline and prints well."
    st.download_button(
        "Report",
        write,
        "netassay-report.html",
        "text/html",
        key=key,
        help=hint,
        disabled=disabled,
        on_click="ignore",
        icon=":material/description:",
    )


def _downloads(run: Run, result: Result) -> None:
    with st.container(horizontal=True):
        report_button([run], "report")
        downloads = {"result.json": lambda: to_json(result.summary()).encode()}
        downloads |= {path.name: path.read_bytes for path in run.files}
        # Streamlit tells large files apart by name, type, length and a few samples, and would serve an earlier one.
        mime = f"application/octet-stream; revision={run.revision}"
        for name, read in downloads.items():
            st.download_button(plain(name), read, name, mime, on_click="ignore", icon=":material/download:")
    took = ", ".join(f"{name} {duration(seconds)}" for name, seconds in result.seconds.items())
    st.caption(plain(f"Run {run.id}, on {result.device} ({took}). This command repeats it:"))
    st.code(command_line(run.request()), "bash", wrap_lines=True)
