"""The list of saved runs, and what can be done with those that are ticked."""

from typing import get_args

import streamlit as st

from core.runs.run import Run
from core.runs.workspace import UploadKind
from dashboard.shared.names import run_names
from dashboard.shared.session import job_queue, workspace
from dashboard.shared.widgets.text import plain, problem, showing_errors
from dashboard.shared.widgets.uploads import delete_button, upload_titles
from dashboard.shared.wording import abridged
from dashboard.shell.results import report_button
from dashboard.shell.topic_page import open_runs
from dashboard.shell.topics import topic_of


def run_table(runs: list[Run]) -> list[Run]:
    names = run_names(runs)
    rows = [
        {
            "Name": name,
            "Question": topic_of(run.command).title,
            "State": "sample" if run.is_sample else run.status().state,
            "Started": f"{run.created:%Y-%m-%d %H:%M}",
            "Run": run.id,
        }
        for run, name in zip(runs, abridged([names[run] for run in runs]), strict=True)
    ]
    # Ticks are row numbers, so they must not outlive the list that they were made in.
    key = f"history.{hash(tuple(runs))}"
    ticked = st.dataframe(rows, hide_index=True, key=key, on_select="rerun", height=min(460, 38 + 35 * len(rows)))
    return [runs[row] for row in ticked["selection"]["rows"]]


def actions(runs: list[Run]) -> None:
    """Always the same buttons in the same room, so that a tick does not move the table under them."""
    own = bool(runs) and not any(run.is_sample for run in runs)
    with st.container(horizontal=True):
        if st.button("Compare" if len(runs) > 1 else "Open", type="primary", disabled=not runs, width=100):
            open_runs(runs)
        if st.button("Rename", disabled=not own or len(runs) > 1):
            _rename(runs[0])
        if st.button("Delete", disabled=not own):
            _delete(runs)
        report_button(runs, "report", disabled=not runs or any(run.status().state != "done" for run in runs))


@st.dialog("Rename this run")
def _rename(run: Run) -> None:
    with st.form("rename", border=False):
        title = st.text_input("Name", run.title, max_chars=200).strip()
        if st.form_submit_button("Save", type="primary") and title:
            with showing_errors():
                run.rename(title)
                st.rerun()


@st.dialog("Delete for good?")
def _delete(runs: list[Run]) -> None:
    st.text("\n".join(run_names([run for run in runs if run.folder.exists()]).values()))
    st.caption("Their results and files, trained models included, cannot be brought back.")
    if st.button("Yes, delete", type="primary"):
        for run in runs:
            job_queue().cancel(run)
            if run.status().active:
                problem(f"{run.title} is running from the command line. Stop it there first.")
                return
            workspace().delete(run)
        st.rerun()


def uploads_table() -> None:
    uploads = [path for kind in get_args(UploadKind) for path in workspace().uploads(kind)]
    if not uploads:
        return
    with st.expander(f"Uploaded files ({len(uploads)})"):
        for path, title in zip(uploads, upload_titles(uploads, word="").values(), strict=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                delete_button(path, "Remove", "history")
                st.markdown(plain(title))
