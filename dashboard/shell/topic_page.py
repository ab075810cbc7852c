"""The frame of a topic's page: a folded form for a new run, then the run that the address names.

The address holds all of it, so it can be reloaded and bookmarked: `run` names the runs, and `new` the form's draft.
"""

import re
from collections.abc import Sequence
from secrets import token_hex
from time import monotonic

import streamlit as st

from core.base.files import SAMPLE_PREFIX
from core.runs.request import request_type
from core.runs.run import SAMPLE_RUNS, Run, runs_in
from dashboard.shared.names import run_names
from dashboard.shared.session import workspace
from dashboard.shared.topic import Topic
from dashboard.shared.widgets.draft import Draft, draft_named
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.runs import ready
from dashboard.shared.widgets.sources import adopt_files, has_usual_files
from dashboard.shared.widgets.text import plain, showing_errors
from dashboard.shell.comparison import compare
from dashboard.shell.results import show_run
from dashboard.shell.topics import topic_of

_JUST_STARTED = 5
"""Seconds. Until then, a draft's address is that of a click that crossed the answer. Later it comes from Back."""


def topic_page(topic: Topic) -> None:
    st.title(topic.question, anchor=False, help=f"The method is {topic.method}. The Lessons page explains it.")
    own = [run for run in workspace().runs() if run.command in topic.commands]
    runs = {run.id: run for run in own + runs_in(SAMPLE_RUNS) if run.command in topic.commands}
    draft = _current_draft(topic, runs)
    chosen = _chosen_runs(topic, runs)
    shown = runs.get(chosen.partition(",")[0])
    with st.container(horizontal=True, vertical_alignment="center"):
        _form_switch(topic, draft, shown)
        _run_list(topic, runs, chosen, form_is_open=draft is not None)
    with st.container():
        if draft:
            with st.container(border=True), showing_errors(topic.commands[0]):
                _origin(topic, draft)
                topic.show_form(Form(draft, request_type(topic.commands[0])))
    # A reload ends the session, and with it the memory of what was chosen. The run on show still knows.
    if shown and not shown.is_sample and not draft and not has_usual_files():
        adopt_files(shown)
    found = [workspace().find(run_id) for run_id in chosen.split(",")]
    if ready(found, edit=_edit):
        if len(found) == 1:
            show_run(found[0])
        else:
            compare(found)


def open_runs(runs: Sequence[Run]) -> None:
    """Go to the page that shows these runs."""
    st.switch_page(topic_of(runs[0].command).page, query_params={"run": ",".join(run.id for run in runs)})


def _current_draft(topic: Topic, runs: dict[str, Run]) -> Draft | None:
    """The open form's draft. Coming back to the page by the menu finds the form as it was left."""
    token = st.query_params.get("new") if st.query_params else st.session_state.get(f"{topic.name}.draft")
    named = runs.get(st.query_params.get("run", "").partition(",")[0])
    if not token:
        _close_form(topic)
        return None
    draft = draft_named(token, named) if re.fullmatch("[0-9a-f]{12}", token) else _open_form(topic, named)
    if draft.started:
        if "new" in st.query_params and monotonic() - draft.started_at > _JUST_STARTED:
            return _open_form(topic, draft.started)
        adopt_files(draft.started)
        # In one step: the browser sends back whichever address it has with its next click.
        st.query_params.from_dict({"run": draft.started.id})
        _close_form(topic)
        return None
    _keep_open(topic, draft)
    return draft


def _open_form(topic: Topic, run: Run | None) -> Draft:
    draft = draft_named(token_hex(6), run)
    _keep_open(topic, draft)
    return draft


def _keep_open(topic: Topic, draft: Draft) -> None:
    st.session_state[f"{topic.name}.draft"] = draft.token
    if st.query_params.get("new") != draft.token:
        st.query_params["new"] = draft.token


def _close_form(topic: Topic) -> None:
    st.session_state.pop(f"{topic.name}.draft", None)
    if "new" in st.query_params:
        del st.query_params["new"]


def _edit(run: Run) -> None:
    st.query_params.from_dict({"run": run.id, "new": "1"})


def _form_switch(topic: Topic, draft: Draft | None, shown: Run | None) -> None:
    # A sample that is on show only for want of a run gives way to the files that the visitor chose on another page.
    gives_way = "run" not in st.query_params and has_usual_files()

    def switch() -> None:
        if draft:
            _close_form(topic)
        else:
            _open_form(topic, None if gives_way else shown)

    # Like the list of runs, it is a new widget whenever the page changes it.
    key = f"{topic.name}.form.{draft.token if draft else shown and shown.id}"
    st.toggle("New run", bool(draft), key, "Pick or upload your own model or data, and run it.", switch)


def _origin(topic: Topic, draft: Draft) -> None:
    if draft.run:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(plain(f"Filled in from “{draft.run.title}”."), width="content")
            if st.button("Start from the defaults", type="tertiary", icon=":material/restart_alt:"):
                _open_form(topic, None)
                st.rerun()


def _chosen_runs(topic: Topic, runs: dict[str, Run]) -> str:
    """The address decides. Otherwise the last run seen here, or the newest."""
    last = st.session_state.get(f"{topic.name}.last", "")
    newest = next((run.id for run in runs.values() if not run.is_sample), f"{SAMPLE_PREFIX}{topic.commands[0]}")
    chosen = st.query_params.get("run") or (last if set(last.split(",")) <= set(runs) else newest)
    st.session_state[f"{topic.name}.last"] = chosen
    if "run" not in st.query_params and not chosen.startswith(SAMPLE_PREFIX):
        st.query_params["run"] = chosen
    return chosen


def _run_list(topic: Topic, runs: dict[str, Run], chosen: str, form_is_open: bool) -> None:
    titles = {run.id: name for run, name in run_names(list(runs.values())).items()}
    titles.setdefault(chosen, f"{chosen.count(',') + 1} runs side by side" if "," in chosen else "Unknown run")
    # With a key of its own for each address, a list that the browser still shows cannot undo a change of address.
    key = f"{topic.name}.shown.{chosen}"

    def show() -> None:
        if run := runs.get(st.session_state[key]):
            st.query_params["run"] = run.id
            if form_is_open:
                _open_form(topic, run)

    place = list(titles).index(chosen)
    st.selectbox("Saved runs", titles, place, titles.__getitem__, key, on_change=show, label_visibility="collapsed")
