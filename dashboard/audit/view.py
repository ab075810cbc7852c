"""An audit on its page: accuracy, a line for each verdict with its evidence and next step, and the rules."""

import streamlit as st

from core.audit.result import Action, AuditResult, Verdict
from core.runs.run import Run
from dashboard.audit import next_steps, page_one
from dashboard.audit.evidence import chapters_on
from dashboard.shared.remedies import naming_controls
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.text import finding, notes, plain, problem


def show(result: AuditResult, run: Run) -> None:
    for unmet in result.unmet():
        problem(unmet, run.command)
    if result.changes:
        st.subheader("Beside the old model" if result.config.fix else "Beside the baseline", anchor=False)
        st.html(page_one.changes(result))
    offered: set[Action] = set()
    for verdict in result.asked:
        actions = [action for action in _actions(verdict) if action not in offered]
        offered.update(actions)
        _line(result, verdict, actions, run)
    st.subheader("Accuracy", anchor=False)
    st.markdown(plain(result.about_accuracy))
    if result.evidence.accuracy:
        st.html(page_one.classes(result.evidence.accuracy))
    with st.expander("The grading rules", type="compact"):
        st.dataframe(result.details(), hide_index=True)
        st.caption("To change them, turn on “New run”, and fill in “Warn when” or “Fail when”.")
    notes(result.notes, run.command)


def _actions(verdict: Verdict) -> list[Action]:
    if verdict.action == "retrain":
        return ["review", "retrain"]
    return [verdict.action] if verdict.action else []


def _line(result: AuditResult, verdict: Verdict, actions: list[Action], run: Run) -> None:
    words, buttons = st.columns([3, 1])
    on_page = verdict.model_copy(update={"next_step": naming_controls(verdict.next_step, run.command)})
    words.html(page_one.line(result, on_page))
    with buttons.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        for action in actions:
            next_steps.button(action, run)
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
