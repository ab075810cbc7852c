"""Starting a run, watching it, and loading its result."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st

from core.base.result import Result
from core.runs.request import Request
from core.runs.run import Run
from dashboard.shared.charts import chart, label
from dashboard.shared.session import job_queue, visitor, workspace
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.text import finding, plain, problem
from dashboard.shared.wording import progress_line


def submit(request: Request, started_in: Path | None = None) -> Run:
    run = workspace().new_run(request, started_in)
    job_queue().submit(run)
    return run


def own_copy(run: Run) -> Run:
    """A run that the reader may change. A sample belongs to everyone, so the page moves on to a copy of it."""
    if not run.is_sample:
        return run
    # Two changes can arrive before the page has moved on.
    if (shown := st.query_params.get("run", run.id)) != run.id:
        return own_copy(workspace().find(shown))
    copy = workspace().new_run(run.request())
    others = shutil.ignore_patterns("request.json")
    shutil.copytree(run.folder, copy.folder, ignore=others, copy_function=shutil.copyfile, dirs_exist_ok=True)
    st.query_params["run"] = copy.id
    return copy


def result_of(run: Run) -> Result:
    return _loaded(run.folder, run.revision)


@st.cache_resource(max_entries=24, show_spinner=False)
def _loaded(folder: Path, revision: int) -> Result:
    return Run(folder).result()


def ready(runs: Sequence[Run], edit: Callable[[Run], None] | None = None) -> bool:
    """Whether all these runs have a result. If not, show where the others stand. `edit` opens one in a form."""
    statuses = {run: run.status() for run in runs}
    for run, status in statuses.items():
        if status.active:
            _watch(run)
            _live_curves(run)
        elif status.state != "done":
            problem(f"{run.title}: {status.message or 'the run was cancelled.'}", run.command)
            with st.container(horizontal=True):
                if not status.bad_input:
                    again = "Parts that had finished are kept."
                    st.button("Resume", f"resume.{run.id}", again, on_click=_resume, args=(run,))
                if edit:
                    st.button("Edit", f"edit.{run.id}", "Open it as a new run.", on_click=edit, args=(run,))
    return all(status.state == "done" for status in statuses.values())


def _resume(run: Run) -> None:
    # Queueing writes to the run's folder, and so would bring back one that another tab has deleted.
    if run.folder.exists():
        job_queue().submit(run)


@st.fragment(run_every=0.8)
def _watch(run: Run) -> None:
    # Watching a run keeps its visitor signed in.
    visitor()
    status, ahead = run.status(), job_queue().ahead_of(run)
    if not status.active:
        st.rerun()
    waiting = f"Waiting: number {ahead} in the queue" if ahead else "Starting"
    text = ". ".join(filter(None, [waiting, status.message])) if status.state == "queued" else progress_line(status)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(status.fraction, plain(f"{run.title}. {text}"))
        # A run started from the command line is stopped there.
        if st.button("Cancel", f"cancel.{run.id}", disabled=ahead is None):
            job_queue().cancel(run)
            st.rerun()
    for found in status.parts.values():
        finding(found, run.command)


@st.fragment(run_every=4)
def _live_curves(run: Run) -> None:
    """Less often than the progress bar, because drawing a chart takes processor time from the run."""
    if curves := run.status().curves:
        lines = [go.Scatter(y=values, name=label(name)) for name, values in list(curves.items())[-8:]]
        plot(chart(lines, "Training time (reports so far)", "Value", height=280, showlegend=True), f"curves.{run.id}")
