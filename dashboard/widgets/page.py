"""The frame of the four method pages: a folded form for a new run, then the run that the address names."""

from collections.abc import Callable, Sequence

import streamlit as st

from core.base.files import SAMPLE_PREFIX
from core.runs.request import Request
from core.runs.run import SAMPLE_RUNS, Run, runs_in
from dashboard.session import workspace
from dashboard.topics import Topic, topic_of
from dashboard.views.comparison import compare
from dashboard.widgets.runs import ready, show_run, submit
from dashboard.widgets.text import showing_errors


def analysis_page(topic: Topic, form: Callable[[], None]) -> None:
    """`form` draws the pickers and settings, and ends with `run_button`."""
    st.title(topic.question, anchor=False, help=f"The method is {topic.method}. The Lessons page explains it.")
    form_key = f"{topic.name}.form"
    if st.query_params.pop("new", None):
        st.session_state[form_key] = True
    if st.session_state.pop("fold-form", False):
        st.session_state[form_key] = False
    with st.container(horizontal=True, vertical_alignment="center"):
        is_open = st.toggle("New run", key=form_key, help="Pick or upload your own model or data, and run it.")
        chosen = _choose_runs(topic)
    with st.container():
        if is_open:
            with st.container(border=True), showing_errors():
                form()
    runs = [workspace().find(run_id) for run_id in chosen.split(",")]
    if ready(runs):
        show_run(runs[0]) if len(runs) == 1 else compare(runs)


def run_button(*requests: Request, label: str = "Run") -> None:
    """Starts the requests, and shows them (side by side, if several). Disabled while there are none."""
    if st.button(label, type="primary", icon=":material/play_arrow:", disabled=not requests):
        st.query_params["run"] = ",".join(submit(request).id for request in requests)
        st.session_state["fold-form"] = True
        st.rerun()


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
