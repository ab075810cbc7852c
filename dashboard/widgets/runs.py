"""Starting a run, watching it, and showing it once it has finished."""

from collections.abc import Sequence
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st

from core.base.exports import to_json
from core.base.result import Result
from core.runs.request import Request
from core.runs.run import Run
from dashboard.charts.base import chart, label
from dashboard.cli.flags import command_line
from dashboard.session import job_queue, workspace
from dashboard.topics import topic_of
from dashboard.widgets.figures import plot
from dashboard.widgets.text import finding, notes, plain, problem
from dashboard.wording import duration, progress_line


def submit(request: Request) -> Run:
    run = workspace().new_run(request)
    job_queue().submit(run)
    return run


def result_of(run: Run) -> Result:
    return _loaded(run.folder)


@st.cache_resource(max_entries=24, show_spinner=False)
def _loaded(folder: Path) -> Result:
    return Run(folder).result()


def ready(runs: Sequence[Run]) -> bool:
    """Whether all these runs have a result. If not, show where the others stand."""
    statuses = {run: run.status() for run in runs}
    for run, status in statuses.items():
        if status.active:
            _watch(run)
            _live_curves(run)
        elif status.state != "done":
            problem(f"{run.title}: {status.message or 'the run was cancelled.'}")
            again = "Parts that had finished are kept."
            st.button("Resume", f"resume.{run.id}", again, on_click=job_queue().submit, args=(run,))
    return all(status.state == "done" for status in statuses.values())


@st.fragment(run_every=0.8)
def _watch(run: Run) -> None:
    status, ahead = run.status(), job_queue().ahead_of(run)
    if not status.active:
        st.rerun()
    waiting = f"Waiting: number {ahead} in the queue" if ahead else "Starting"
    text = waiting if status.state == "queued" else progress_line(status)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(status.fraction, plain(f"{run.title}. {text}"))
        # A run started from the command line is stopped there.
        if st.button("Cancel", f"cancel.{run.id}", disabled=ahead is None):
            job_queue().cancel(run)
            st.rerun()


@st.fragment(run_every=4)
def _live_curves(run: Run) -> None:
    """Less often than the progress bar, because drawing a chart takes processor time from the run."""
    if curves := run.status().curves:
        lines = [go.Scatter(y=values, name=label(name)) for name, values in list(curves.items())[-8:]]
        plot(chart(lines, "Training time (reports so far)", "Value", 280, showlegend=True), f"curves.{run.id}")


def show_run(run: Run) -> None:
    result = result_of(run)
    finding(result.finding)
    notes(result.notes)
    topic_of(run.command).view.show(result, run)
    st.divider()
    _take_home(run, result)


def report_button(runs: Sequence[Run], key: str) -> None:
    def write() -> str:
        from dashboard.report.render import render_report

        return render_report(runs)

    hint = "One HTML file that opens offline and prints well."
    st.download_button(
        "Report", write, "netassay-report.html", "text/html", key, hint, "ignore", icon=":material/description:"
    )


def _take_home(run: Run, result: Result) -> None:
    with st.container(horizontal=True):
        report_button([run], "report")
        downloads = {"result.json": lambda: to_json(result.summary()).encode()}
        downloads |= {path.name: path.read_bytes for path in run.files}
        for name, read in downloads.items():
            st.download_button(plain(name), read, name, on_click="ignore", icon=":material/download:")
    took = ", ".join(f"{name} {duration(seconds)}" for name, seconds in result.seconds.items())
    st.caption(plain(f"Run {run.id}, on {result.device} ({took}). This command repeats it:"))
    st.code(command_line(run.request()), "bash", wrap_lines=True)
