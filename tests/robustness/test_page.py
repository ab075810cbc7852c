import json
import zipfile

import pytest
from playwright.sync_api import expect

from core import RobustnessConfig, assess_robustness, export_onnx, load_model, load_pair
from dashboard.shared.remedies import naming_controls


def metric(visitor, name):
    return visitor.page.get_by_test_id("stMetric").filter(has_text=name).get_by_test_id("stMetricValue").inner_text()


def test_an_uploaded_onnx_model_shows_its_fit_and_the_apis_numbers(visitor, tmp_path):
    export_onnx(load_model("sample:mlp"), tmp_path / "mine.onnx")
    visitor.open("robustness?run=sample:robustness&new=1").click("Start from the defaults")
    assert "is easy to fool" in visitor.finding
    visitor.upload("Upload a model", tmp_path / "mine.onnx").fill("Inputs to score", 1).choose("Effort", "quick").run()

    pair = load_pair(tmp_path / "mine.onnx", "sample:fashion-mnist", part="test", limit=1)
    result = assess_robustness(*pair, RobustnessConfig(preset="quick"))
    fit = result.inputs[0].targets[0].fit
    assert visitor.finding == naming_controls(result.finding, "robustness")
    assert metric(visitor, "K-S p-value") == f"{fit.ks_p:.2g}"
    assert f"location {fit.location:.4g}, scale {fit.scale:.3g}, shape {fit.shape:.3g}" in visitor.text
    expect(visitor.page.locator(".legendtext", has_text=f"Endpoint {fit.location:.3g}")).to_be_visible()
    assert json.loads(visitor.download("result.json").read_text())["inputs"][0]["score"] == result.inputs[0].score
    score = visitor.download("scores.csv").read_text().splitlines()[1].split(",")[3]
    assert float(score) == pytest.approx(result.inputs[0].score)


def test_a_click_on_a_point_opens_that_input(visitor):
    visitor.open("robustness?run=sample:robustness")
    before = metric(visitor, "Score")
    visitor.click("All inputs", "tab")
    point = visitor.page.get_by_test_id("stPlotlyChart").filter(has_text="Attack succeeds").locator(".point").first
    point.click(force=True)
    expect(visitor.page.get_by_role("tab", name="One input")).to_have_attribute("aria-selected", "true")
    assert metric(visitor.settle(), "Score") != before
    assert "Carlini-Wagner" in visitor.click("The paper's comparison", "tab").text


def test_budgets_typed_on_the_page_give_the_apis_finding_and_pictures(visitor):
    visitor.open("robustness?run=sample:robustness-damage&new=1").toggle("Accuracy at a budget")
    visitor.fill("Inputs to score", 12).fill("Budgets", "8/255").choose("Proof", "never").run()
    config = RobustnessConfig(eps="8/255", proof="never")
    result = assess_robustness("sample:cnn", "sample:fashion-mnist", config, limit=12)
    assert visitor.finding == naming_controls(result.finding, "robustness")
    assert "index.csv" in zipfile.ZipFile(visitor.download("adversarial-png.zip")).namelist()


def test_a_run_survives_a_page_switch_and_a_reload_and_can_be_cancelled(visitor):
    visitor.open("robustness?new=1").choose("Effort", "paper")
    visitor.press("Run")
    progress = visitor.page.get_by_text("Sampling gradients")
    expect(progress).to_contain_text("left")
    visitor.click("History", "link").page.get_by_role("link", name="Robustness").click()
    expect(progress).to_be_visible()
    visitor.page.reload()
    expect(progress).to_be_visible()
    visitor.page.get_by_role("button", name="Cancel").click()
    expect(visitor.page.locator(".problem")).to_contain_text("cancelled")
    expect(visitor.page.get_by_role("button", name="Resume")).to_be_visible()
