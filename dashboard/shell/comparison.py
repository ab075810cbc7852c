"""Several runs side by side."""

from collections.abc import Sequence
from itertools import islice

import streamlit as st

from core.runs.run import Run
from dashboard.shared.command_line import command_line
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.runs import result_of
from dashboard.shared.widgets.text import finding, notes, plain
from dashboard.shell.report.comparison import differing_settings, joint_exhibits
from dashboard.shell.results import report_button
from dashboard.shell.topics import topic_of

_ACROSS = 2


def compare(runs: Sequence[Run]) -> None:
    results = [result_of(run) for run in runs]
    joint = joint_exhibits(runs, results)
    for shown, column in zip(joint, st.columns(len(joint) or 1), strict=False):
        with column:
            exhibit(shown)
    for start in range(0, len(runs), _ACROSS):
        for run, result, column in zip(runs[start:], results[start:], st.columns(_ACROSS, border=True), strict=False):
            with column:
                topic = topic_of(run.command)
                st.header(plain(run.title), anchor=False)
                finding(result.finding, run.command)
                notes(result.notes, run.command)
                for shown in [] if joint else islice(topic.exhibits(result), 1):
                    exhibit(shown, f"compared.{run.id}")
                st.code(command_line(run.request()), "bash", wrap_lines=True)
                st.page_link(topic.page, label="See the evidence", query_params={"run": run.id}, icon=topic.icon)
    if differences := differing_settings(runs):
        st.subheader("Settings that differ", anchor=False)
        st.dataframe(differences, hide_index=True)
    report_button(runs, "report")
