"""The questions, each with a saved answer."""

import streamlit as st

from dashboard.shared.flowers import CREDIT
from dashboard.shell.overview import answer_card, audit_card
from dashboard.shell.topics import TOPICS

st.title("Questions about a neural network and its data", anchor=False)
st.caption(
    "Each answer is a real saved result, for an imagined flower shop's photographs (CC BY) and its small network. "
    "Open its evidence, or ask about your own.",
    help=CREDIT,
)
audit, *questions = TOPICS
with st.container(border=True):
    audit_card(audit)
for start in range(0, len(questions), 2):
    row = questions[start : start + 2]
    for topic, column in zip(row, st.columns(len(row), border=True), strict=True):
        with column:
            answer_card(topic)
