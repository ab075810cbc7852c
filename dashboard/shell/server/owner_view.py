"""What the owner of a shared server sees: everybody's runs in the queue, and everybody's use of the disk."""

import shutil

import streamlit as st

from core.base.files import folder_bytes
from core.data.limits import count
from core.runs.workspace import Workspace
from dashboard.shared.session import job_queue, visitor, visitor_limits
from dashboard.shared.visitors import OWNER, Visitor, all_visitors, sign_out_everywhere
from dashboard.shared.widgets.text import plain
from dashboard.shared.wording import duration, progress_line

_CANCELLED = "The server's owner cancelled this run."


@st.fragment(run_every=2)
def show_queue() -> None:
    if not visitor().is_owner:
        return
    line = job_queue().line()
    if not line:
        st.caption("Nothing is running.")
    for place, entry in enumerate(line):
        folder, run = entry.workspace.folder, entry.run
        who = OWNER if folder == OWNER.folder else Visitor(folder.name)
        state = f"Waiting: number {place}" if place else progress_line(run.status())
        if entry.seconds:
            state += f" ({duration(entry.seconds)} used)"
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Cancel", f"cancel.{who.id}.{run.id}", on_click=job_queue().cancel, args=(run, _CANCELLED))
            st.markdown(f"**{plain(who.name)}**: {plain(run.title)}. {plain(state)}")


def show_visitors() -> None:
    limits = visitor_limits()
    st.caption(
        f"Each has {limits.disk_gb:g} GB. A run makes way for others after {limits.turn_minutes:g} min, and is "
        f"stopped after {limits.run_minutes:g} min. `netassay dashboard --help` says how to change that."
    )
    sizes = {who: folder_bytes(who.folder) for who in all_visitors()}
    for who in sorted(sizes, key=sizes.__getitem__, reverse=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Remove", f"remove.{who.id}"):
                _remove(who)
            runs = count(len(Workspace(who.folder).runs()), "run")
            st.markdown(f"**{plain(who.name)}**: {runs}, {sizes[who] / 1e6:,.1f} MB")


@st.dialog("Remove this visitor for good?")
def _remove(who: Visitor) -> None:
    st.text(who.name)
    st.caption("They are signed out, their uploads and runs are deleted, and their name is free again.")
    if st.button("Yes, remove", type="primary") and visitor().is_owner:
        sign_out_everywhere(who)
        for run in Workspace(who.folder).runs():
            job_queue().cancel(run)
        shutil.rmtree(who.folder)
        st.rerun()
