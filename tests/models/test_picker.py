import subprocess
import sys

import onnx
import pytest
import torch
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from core.models.load import load_model
from core.models.options import AS_SAVED, ModelOptions
from core.runs.workspace import Workspace
from tests.models.support import traced

SCRIPT = """
import streamlit as st
from core.robustness.request import RobustnessRequest
from dashboard.shared.widgets.draft import Draft
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_picker import pick_model
from dashboard.shared.widgets.text import showing_errors

draft = st.session_state.setdefault("draft", Draft("token", entries=st.session_state.get("entries", {})))
with showing_errors():
    st.session_state["picked"] = None
    st.session_state["picked"] = pick_model(Form(draft, RobustnessRequest), "model")
"""


@pytest.fixture
def uploads(home):
    return [str(Workspace(home).store("models", {"m.pt": content})) for content in (b"\x80one", b"\x80two")]


def picker(source):
    app = AppTest.from_string(SCRIPT, default_timeout=60)
    app.session_state["entries"] = {"model": source}
    return app.run()


def trust_switches(app):
    return [toggle for toggle in app.toggle if toggle.label == "Trust this file"]


def test_choosing_a_sample_does_not_import_pytorch():
    check = f"""
import sys
from streamlit.testing.v1 import AppTest
app = AppTest.from_string({SCRIPT!r}, default_timeout=60).run()
assert app.session_state["picked"][0] == "sample:cnn" and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", check], check=True)


def test_trust_does_not_pass_to_the_next_file(uploads):
    app = picker(uploads[0])
    trust_switches(app)[0].set_value(True).run()
    assert app.session_state["picked"][1].trust
    app.selectbox[0].set_value(uploads[1]).run()
    source, options = app.session_state["picked"]
    assert source == uploads[1] and not options.trust


def test_a_shared_server_offers_no_trust(uploads, monkeypatch):
    monkeypatch.setattr("dashboard.shared.widgets.model_picker.may_trust", lambda: False)
    app = picker(uploads[0])
    assert not trust_switches(app) and not app.session_state["picked"][1].trust


def test_a_shared_server_fetches_only_timms_models_and_the_listed_ones(monkeypatch):
    assert picker("someone/private").session_state["picked"][0] == "someone/private"
    monkeypatch.setattr("dashboard.shared.widgets.model_picker.may_trust", lambda: False)
    assert picker("someone/private").session_state["picked"] is None
    assert picker("microsoft/resnet-50").session_state["picked"][0] == "microsoft/resnet-50"


def test_models_side_by_side_each_have_their_own_options_and_trust(uploads):
    script = SCRIPT.replace("import pick_model", "import pick_models").replace("pick_model(", "pick_models(")
    app = AppTest.from_string(script, default_timeout=60)
    app.session_state["entries"] = {"model.several": (*uploads, "sample:cnn")}
    trust_switches(app.run())[1].set_value(True)
    next(box for box in app.text_input if box.label == "Mean").set_value("0.5").run()
    chosen, options = app.session_state["picked"]
    assert [options.of(source) for source in chosen] == [ModelOptions(mean=(0.5,)), ModelOptions(trust=True), AS_SAVED]


def test_a_path_on_the_server_cannot_be_chosen(tmp_path):
    (tmp_path / "private.onnx").write_bytes(b"\x08")
    app = picker(str(tmp_path / "private.onnx"))
    assert app.session_state["picked"] is None and not app.exception


class Transposed(torch.nn.Sequential):
    def forward(self, x):
        return super().forward(x.transpose(2, 3))


def test_an_uploaded_onnx_model_is_checked_and_scored_after_a_damaged_one(visitor, tmp_path):
    whole = traced(Transposed(load_model("sample:mlp")), (1, 28, 28), tmp_path / "whole.onnx")
    (tmp_path / "cut.onnx").write_bytes(whole.read_bytes()[:999])
    onnx.save(onnx.load(whole), tmp_path / "mine.onnx", save_as_external_data=True, location="mine.onnx.data")
    visitor.open("robustness?new=1").upload("Upload a model", tmp_path / "cut.onnx")
    expect(visitor.page.locator(".problem")).to_contain_text("cut.onnx is cut short")
    visitor.upload("Upload a model", tmp_path / "mine.onnx", tmp_path / "mine.onnx.data")
    expect(visitor.page.get_by_text("Preprocessing:")).to_be_visible()
    assert "Preprocessing: no normalisation, transposed" in visitor.text.replace("\u2060", "")
    visitor.fill("Inputs to score", 1).run()
    assert "only a guess" in visitor.finding and "fits and is used" in visitor.text
