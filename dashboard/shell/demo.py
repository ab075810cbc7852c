"""The guided demo: one step of the story on a screen, from its saved run or a live one.

The address holds the step and the live run, for a reload. The session holds them too, for a return by the menu.
"""

import plotly.graph_objects as go
import streamlit as st

from core.base.result import Result
from core.runs.run import Run
from dashboard.shared.charts import Exhibit
from dashboard.shared.flowers import CREDIT
from dashboard.shared.session import workspace
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.runs import ready, result_of, submit
from dashboard.shared.widgets.text import finding
from dashboard.shell.story import STEPS, Step
from dashboard.shell.topics import topic_of

_CHART_HEIGHT = 260
"""Pixels: what the words leave of a projector's 720."""


def show_demo() -> None:
    number = _place()
    step = STEPS[number - 1]
    saved, live = workspace().find(step.run_id), _live_run(number)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(f"{number} of {len(STEPS)}: {step.title}", anchor=False)
        st.button("Back", disabled=number == 1, on_click=_go, args=(number - 1,))
        st.button("Next", type="primary", disabled=number == len(STEPS), on_click=_go, args=(number + 1,))
    st.markdown(step.story)
    shown = live or saved
    with st.container():
        if ready([shown]):
            _answer(step, result_of(shown))
    with st.container(horizontal=True, vertical_alignment="center"):
        if live:
            st.button("Show the saved run", icon=":material/undo:", on_click=_forget, args=(number,))
        else:
            st.button("Run again live", icon=":material/play_arrow:", on_click=_start, args=(number, saved))
        topic = topic_of(shown.command)
        st.page_link(topic.page, label="See the evidence", icon=topic.icon, query_params={"run": shown.id})
        st.caption(f"This is a {'live' if live else 'saved'} run. The photographs are CC BY.", help=CREDIT)


def _place() -> int:
    asked = st.query_params.get("step", "")
    if asked in map(str, range(1, len(STEPS) + 1)):
        st.session_state["demo.step"] = int(asked)
    return st.session_state.get("demo.step", 1)


def _live_run(number: int) -> Run | None:
    """None if there is none, if it has been deleted, or if the address names a run of something else."""
    asked = st.query_params.get("run") or st.session_state.get(f"demo.live.{number}")
    run = next((run for run in workspace().runs() if run.id == asked), None) if asked else None
    if run is None or run.request() != workspace().find(STEPS[number - 1].run_id).request():
        return None
    st.session_state[f"demo.live.{number}"] = run.id
    return run


def _go(number: int) -> None:
    live = st.session_state.get(f"demo.live.{number}")
    st.query_params.from_dict({"step": str(number)} | ({"run": live} if live else {}))


def _start(number: int, saved: Run) -> None:
    # A double click arrives as two.
    if not _live_run(number):
        st.session_state[f"demo.live.{number}"] = submit(saved.request()).id
    _go(number)


def _forget(number: int) -> None:
    st.session_state.pop(f"demo.live.{number}", None)
    _go(number)


def _answer(step: Step, result: Result) -> None:
    finding(step.answer(result))
    shown = step.exhibits(result)
    for each, column in zip(shown, st.columns(step.widths or len(shown), gap="medium"), strict=False):
        with column:
            exhibit(_fitted(each))


def _fitted(shown: Exhibit) -> Exhibit:
    if isinstance(shown.figure, go.Figure):
        shown.figure.update_layout(height=_CHART_HEIGHT)
    return shown
