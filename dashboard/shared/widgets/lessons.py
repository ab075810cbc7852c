"""What all lessons share: their tabs, controls that keep their place, and the questions at the end."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from dashboard.shared.glossary import explained
from dashboard.shared.questions import Question
from dashboard.shared.widgets.figures import tabs


def lesson_tabs(
    topic: str, lessons: Mapping[str, Callable[[], None]], questions: Mapping[str, Sequence[Question]]
) -> None:
    """Both mappings are by the lessons' titles."""
    tabs(f"lesson.{topic}", {title: partial(_lesson, draw, questions[title]) for title, draw in lessons.items()})


def kept(key: str, *terms: str) -> dict[str, Any]:
    """Arguments for a control that outlasts a change of tab or page, with a tooltip from the glossary."""
    return {"key": f"lesson.{key}", "persist_state": "session"} | ({"help": explained(*terms)} if terms else {})


def _lesson(draw: Callable[[], None], questions: Sequence[Question]) -> None:
    draw()
    _ask(questions)


@st.fragment
def _ask(questions: Sequence[Question]) -> None:
    st.subheader("Check yourself", anchor=False)
    cards = st.grid(len(questions), min_column_width=280, border=True)
    for question in questions:
        with cards.container():
            answer = st.radio(question.text, question.choices, None, **kept(question.text))
            if answer == question.right:
                st.success(f"Right. {question.why}")
            elif answer:
                st.warning(f"Not quite. {question.why}")
