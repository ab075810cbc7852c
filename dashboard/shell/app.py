"""The app shell: navigation, and what every page shares."""

from pathlib import Path

import streamlit as st

from dashboard.shared.session import job_queue, visitor
from dashboard.shared.topic import PAGES
from dashboard.shared.visitors import password
from dashboard.shared.widgets.text import plain, showing_errors
from dashboard.shell.server.account import show_account
from dashboard.shell.server.warm_up import warm_up
from dashboard.shell.topics import TOPICS

st.set_page_config("netassay", Path(__file__).with_name("icon.svg"), layout="wide", initial_sidebar_state=210)
st.logo(Path(__file__).with_name("logo.svg"), size="large")
st.html(Path(__file__).with_name("style.css"))

sections = {
    "": [st.Page(PAGES / "overview.py", title="Overview", icon=":material/home:", default=True)],
    "Ask": [st.Page(topic.page, title=topic.title, icon=topic.icon) for topic in TOPICS],
    "Show and teach": [
        st.Page(PAGES / "demo.py", title="Guided demo", icon=":material/slideshow:"),
        st.Page(PAGES / "lessons.py", title="Lessons", icon=":material/school:"),
        st.Page(PAGES / "history.py", title="History", icon=":material/history:"),
    ],
}
if password() and visitor().is_owner:
    sections["Server"] = [st.Page(PAGES / "visitors.py", title="Visitors", icon=":material/group:")]
page = st.navigation(sections, expanded=True)


@st.fragment(run_every=None if job_queue().device else 1)
def _device() -> None:
    st.caption(f"Computing on: {plain(job_queue().device or 'starting up')}")


with st.sidebar:
    _device()
    if password():
        show_account()
with showing_errors():
    page.run()
warm_up()
