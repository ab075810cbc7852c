"""The frame of a topic's page: a folded form for a new run, then the run that the address names."""

from collections.abc import Sequence

import streamlit as st

from core.base.files import SAMPLE_PREFIX
from core.runs.run import SAMPLE_RUNS, Run, runs_in
from dashboard.shared.session import workspace
from dashboard.shared.topic import Topic
from dashboard.shared.widgets.runs import FOLD_FORM, ready
from dashboard.shared.widgets.text import showing_errors
from dashboard.shell.comparison import compare
from dashboard.shell.results import show_run
from dashboard.shell.topics import topic_of


def topic_page(topic: Topic) -> None:
    st.title(topic.question, anchor=False, help=f"The method is {topic.method}. The Lessons page explains it.")
    form_key = f"{topic.name}.form"
    if st.query_params.pop("new", None):
        st.session_state[form_key] = True
    if st.session_state.pop(FOLD_FORM, False):
        st.session_state[form_key] = False
    with st.container(horizontal=True, vertical_alignment="center"):
        is_open = st.toggle("New run", key=form_key, help="Pick or upload your own model or data, and run it.")
        chosen = _choose_runs(topic)
    with st.container():
        if is_open:
            with st.container(border=True), showing_errors():
                topic.show_form()
    runs = [workspace().find(run_id) for run_id in chosen.split(",")]
    if ready(runs):
        if len(runs) == 1:
            show_run(runs[0])
        else:
            compare(runs)


def open_runs(runs: Sequence[Run]) -> None:
    """Go to the page that shows these runs."""
    st.switch_page(topic_of(runs[0].command).page, query_params={"run": ",".join(run.id for run in runs)})


def _choose_runs(topic: Topic) -> str:
    """The address decides, so that it can be bookmarked. Otherwise the last run seen here, or the newest."""
    own = [run for run in workspace().runs() if run.command in topic.commands]
    titles = {run.id: f"{run.title} ({run.created:%d %b %H:%M:%S})" for run in own}
    titles |= {run.id: f"Sample: {run.title}" for run in runs_in(SAMPLE_RUNS) if run.command in topic.commands}
    key, last_key = f"{topic.name}.shown", f"{topic.name}.last"
    last = st.session_state.get(last_key, "")
    newest = own[0].id if own else f"{SAMPLE_PREFIX}{topic.commands[0]}"
    chosen = st.query_params.get("run") or (last if set(last.split(",")) <= set(titles) else newest)
    titles.setdefault(chosen, f"{chosen.count(',') + 1} runs side by side" if "," in chosen else "Unknown run")
    st.session_state[key] = st.session_state[last_key] = chosen
    st.selectbox(
        "Saved runs",
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        on_change=lambda: st.query_params.update(run=st.session_state[key]),
        label_visibility="collapsed",
    )
    if "run" not in st.query_params and not chosen.startswith(SAMPLE_PREFIX):
        st.query_params["run"] = chosen
    return chosen
