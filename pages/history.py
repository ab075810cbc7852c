"""Saved runs: reopen, rename, compare, delete, or hand over as a report."""

import streamlit as st

from core.runs.run import SAMPLE_RUNS, runs_in
from dashboard.shared.command_line import command_line
from dashboard.shared.session import workspace
from dashboard.shared.widgets.text import problem
from dashboard.shell.history import actions, run_table, uploads_table

st.title("History", anchor=False)
st.caption("Tick one run to reopen or rename it, or several to compare them or put them in one report.")
actions_above_table = st.container()
chosen = run_table(workspace().runs() + runs_in(SAMPLE_RUNS))
with actions_above_table:
    actions(chosen)
if len(chosen) == 1:
    st.code(command_line(chosen[0].request()), "bash", wrap_lines=True)
for reason in workspace().problems().values():
    problem(reason)
uploads_table()
