"""An audit on its page: accuracy, a line for each verdict with its evidence and next step, and the rules."""

import streamlit as st

from core.audit.result import AuditResult, Verdict
from core.runs.run import Run
from dashboard.audit import next_steps, page_one
from dashboard.audit.evidence import chapters_on
from dashboard.shared.remedies import naming_controls
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.text import finding, notes, plain, problem


def show(result: AuditResult, run: Run) -> None:
    for unmet in result.unmet():
        problem(unmet, run.command)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        st.subheader("Accuracy", anchor=False)
        st.markdown(plain(result.about_accuracy))
        if result.evidence.accuracy:
            st.html(page_one.classes(result.evidence.accuracy))
        if result.changes:
            st.subheader("Beside the old model" if result.config.fix else "Beside the baseline", anchor=False)
            st.html(page_one.changes(result))
    with right:
        st.subheader("Verdicts", anchor=False)
        for verdict in result.checks:
            if verdict.name in result.config.checks:
                _line(result, verdict, run)
    with st.expander("The grading rules", type="compact"):
        st.dataframe(result.details(), hide_index=True)
        st.caption("To change them, turn on “New run”, and fill in “Warn when” or “Fail when”.")


def _line(result: AuditResult, verdict: Verdict, run: Run) -> None:
    on_page = verdict.model_copy(update={"next_step": naming_controls(verdict.next_step, run.command)})
    with st.container(gap="xxsmall"):
        st.html(page_one.line(result, on_page))
        with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
            if verdict.action == "retrain":
                next_steps.button("review", run, verdict.name)
            if verdict.action:
                next_steps.button(verdict.action, run, verdict.name)
            if verdict.status != "skipped" and st.button("Evidence", f"audit.{verdict.name}", type="tertiary"):
                st.dialog(verdict.title, width="large")(_evidence)(result, verdict)


def _evidence(result: AuditResult, verdict: Verdict) -> None:
    for place, chapter in enumerate(chapters_on(result, verdict)):
        finding(chapter.finding)
        for number, shown in enumerate(chapter.exhibits):
            exhibit(shown, f"audit.evidence.{place}.{number}")
        if chapter.rows:
            st.dataframe(chapter.rows, hide_index=True)
        notes(chapter.notes)
