"""One question on the first page."""

import streamlit as st

from dashboard.shared.charts import Exhibit
from dashboard.shared.session import workspace
from dashboard.shared.topic import Topic
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.runs import result_of
from dashboard.shared.widgets.text import finding, plain, showing_errors
from dashboard.shell.story import STEPS, step_on


def audit_card(topic: Topic) -> None:
    """The first thing to do, beside what it gives."""
    run_id = step_on(topic).run_id
    left, right = st.columns([2, 1], gap="medium")
    with left:
        st.subheader(f"{topic.icon} {topic.question}", anchor=False)
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("Audit my model", type="primary", icon=":material/upload:"):
                st.switch_page(topic.page, query_params={"new": "1"})
            st.page_link(topic.page, label="See an audit", icon=":material/query_stats:", query_params={"run": run_id})
    with showing_errors():
        with left:
            finding(result_of(workspace().find(run_id)).finding)
        with right:
            plot(first_exhibit(run_id).figure, topic.name)


def answer_card(topic: Topic) -> None:
    st.subheader(f"{topic.icon} {topic.question}", anchor=False)
    step = step_on(topic)
    run_id = step.run_id
    with showing_errors():
        finding(step.answer(result_of(workspace().find(run_id))))
        shown = first_exhibit(run_id)
        plot(shown.figure, topic.name, alt=shown.title)
        st.caption(plain(shown.title), help=plain(shown.caption))
    with st.container(horizontal=True):
        st.page_link(topic.page, label="See the evidence", icon=":material/query_stats:", query_params={"run": run_id})
        st.page_link(topic.page, label="Try it on mine", icon=":material/upload:", query_params={"new": "1"})


@st.cache_resource(show_spinner=False)
def first_exhibit(sample_id: str) -> Exhibit:
    step = next(step for step in STEPS if step.run_id == sample_id)
    return step.exhibits(result_of(workspace().find(sample_id)))[0]
