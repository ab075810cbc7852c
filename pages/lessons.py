"""A lesson for each method."""

import streamlit as st

from dashboard.shell.topics import TOPICS

st.title("Lessons", anchor=False, help="Each is computed live by the real engine, on data small enough to see.")
topics = {topic.title: topic for topic in TOPICS}
chosen = st.segmented_control(
    "Lesson",
    list(topics),
    default=TOPICS[0].title,
    required=True,
    key="lesson",
    bind="query-params",
    label_visibility="collapsed",
)
with st.spinner("Preparing the lesson"):
    show_lesson = topics[chosen].load_lesson()
show_lesson()
