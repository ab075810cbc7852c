"""For the owner of a shared server: the queue, and the visitors."""

import streamlit as st

from dashboard.shell.server.owner_view import show_queue, show_visitors

st.title("Visitors", anchor=False)
st.subheader("Queue", anchor=False)
show_queue()
st.subheader("Disk space", anchor=False)
show_visitors()
