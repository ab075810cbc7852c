"""The four questions, each with a saved answer."""

import streamlit as st

from dashboard.shell.overview import answer_card
from dashboard.shell.topics import TOPICS

st.title("Four questions about a neural network", anchor=False)
st.caption("Each answer below is a real saved result on sample data. Open its evidence, or ask about your own.")
for row in (TOPICS[:2], TOPICS[2:]):
    for topic, column in zip(row, st.columns(2, border=True), strict=True):
        with column:
            answer_card(topic)
