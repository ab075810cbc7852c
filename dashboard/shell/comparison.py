"""Several runs side by side."""

from collections.abc import Sequence
from itertools import islice

import streamlit as st

from core.runs.run import Run
from dashboard.shared.command_line import command_line
from dashboard.shared.names import run_names
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.runs import result_of
from dashboard.shared.widgets.text import finding, notes, plain
from dashboard.shell.report.comparison import differing_settings, joint_exhibits
from dashboard.shell.results import report_button
from dashboard.shell.topics import topic_of


def compare(runs: Sequence[Run]) -> None:
    results = [result_of(run) for run in runs]
    joint = joint_exhibits(runs, results)
    for shown, column in zip(joint, st.columns(len(joint) or 1), strict=False):
        with column:
            exhibit(shown)
    names, cards = run_names(runs), st.grid(2, min_column_width=320, border=True)
    for place, (run, result) in enumerate(zip(runs, results, strict=True)):
        with cards.container():
            topic = topic_of(run.command)
            st.header(plain(names[run]), anchor=False)
            finding(result.finding, run.command)
            notes(result.notes, run.command)
            for shown in [] if joint else islice(topic.exhibits(result), 1):
                exhibit(shown, f"compared.{place}")
            st.code(command_line(run.request()), "bash", wrap_lines=True)
            st.page_link(topic.page, label="See the evidence", query_params={"run": run.id}, icon=topic.icon)
    if differences := differing_settings(runs):
        st.subheader("Settings that differ", anchor=False)
        st.dataframe(differences, hide_index=True)
    report_button(runs, "report")
