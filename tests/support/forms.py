"""A topic's page in Streamlit's AppTest. Its runs are saved, and never executed or drawn."""

import html
import re
from unittest.mock import Mock

import pytest
from streamlit.testing.v1 import AppTest

from core.base.files import home
from core.runs.workspace import Workspace
from dashboard.shared.remedies import READING_FOLD
from dashboard.shared.session import job_queue

_SCRIPT = """
import streamlit as st
from dashboard.shell.topic_page import topic_page
from dashboard.shell.topics import TOPICS

topic_page(next(topic for topic in TOPICS if topic.name == st.session_state["topic"]))
"""
_NOT_SETTINGS = ("New run", "Saved runs", "Model card")


@pytest.fixture
def no_worker(monkeypatch):
    job_queue.cache_clear()
    monkeypatch.setattr("dashboard.shared.session.JobQueue", lambda *_: Mock(device="CPU"))
    yield
    job_queue.cache_clear()


@pytest.fixture
def forms_alone(no_worker, monkeypatch):
    monkeypatch.setattr("dashboard.shell.topic_page.ready", lambda *_, **__: False)


class FormPage:
    def __init__(self, topic, **address):
        self.app = AppTest.from_string(_SCRIPT, default_timeout=120)
        self.go(topic, **address)

    def go(self, topic, **address):
        """Another page in the same tab."""
        self.app.session_state["topic"] = topic
        self.app.query_params = address
        return self.redraw()

    def redraw(self):
        assert not self.app.run().exception
        return self

    @property
    def address(self):
        return {name: value[0] if isinstance(value, list) else value for name, value in self.app.query_params.items()}

    @property
    def controls(self):
        app = self.app
        found = [*app.radio, *app.selectbox, *app.multiselect, *app.text_input, *app.toggle]
        return [control for control in found if control.label not in _NOT_SETTINGS]

    def __getitem__(self, label):
        return next(
            control for control in [*self.controls, *self.app.toggle, *self.app.selectbox] if control.label == label
        )

    def set(self, label, value):
        self[label].set_value(value)
        return self.redraw()

    def upload(self, label, name, content):
        uploader = next(one for one in self.app.file_uploader if one.label == label)
        uploader.set_value([(name, content, "application/octet-stream")])
        return self.redraw()

    def open_folds(self):
        for fold in self.app.expander:
            if fold.label == READING_FOLD:
                self.app.session_state[fold.proto.id.split("-", 2)[-1]] = True
        return self.redraw()

    @property
    def problems(self):
        texts = (
            re.fullmatch(r'<p class="problem"[^>]*>(.*)</p>', one.proto.body, re.S) for one in self.app.get("html")
        )
        return [html.unescape(text[1]) for text in texts if text]

    @property
    def captions(self):
        return " ".join(caption.value for caption in self.app.caption).replace("\\", "").replace("\u2060", "")

    @property
    def run_button(self):
        return next((button for button in self.app.button if (button.key or "").startswith("run.")), None)

    def run(self):
        """Press Run, and return the run that the page then shows."""
        assert not self.problems and not self.run_button.disabled
        self.run_button.click()
        return Workspace(home()).find(self.redraw().address["run"])
