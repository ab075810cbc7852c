"""Lessons on each method, and a glossary."""

import streamlit as st

from dashboard.robustness.topic import ROBUSTNESS
from dashboard.shared.glossary import GLOSSARY, explained
from dashboard.shell.topics import TOPICS

st.title("Lessons", anchor=False, help="Each is computed live by the real engine, on data small enough to see.")
audit, *methods = TOPICS
topics = {topic.title: topic for topic in (*methods, audit)}
chosen = st.segmented_control(
    "Lesson",
    [*topics, "Glossary"],
    default=ROBUSTNESS.title,
    required=True,
    key="lesson",
    bind="query-params",
    label_visibility="collapsed",
)
if chosen in topics:
    with st.spinner("Preparing the lesson"):
        show_lesson = topics[chosen].load_lesson()
    show_lesson()
else:
    st.markdown("\n\n".join(map(explained, GLOSSARY)))
