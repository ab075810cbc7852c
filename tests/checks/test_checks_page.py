"""Reviewing suggestions in Chromium."""

import shutil

import pandas as pd
from playwright.sync_api import expect

from core.runs.run import SAMPLE_RUNS
from tests.support.command import as_json


def test_upload_review_download_and_use(visitor, untidy, tmp_path):
    archive = shutil.make_archive(tmp_path / "mine", "zip", untidy[0])
    visitor.open("checks?run=sample:check&new=1").upload("Upload data", archive)
    visitor.page.get_by_text("Advanced settings").click()
    visitor.settle().choose("Image features", "plain").run()
    expect(visitor.page.get_by_role("img", name="val/red things/green.png")).to_be_visible()
    assert "=blue <b>x" in visitor.text
    assert "changes 1 label and leaves out 8 images" in visitor.text

    visitor.click("Poor and off-topic (5)", "tab").page.get_by_role("radio", name="Reject").nth(3).click()
    expect(visitor.page.get_by_text("leaves out 7 images")).to_be_visible()
    index = visitor.settle().download("Corrected index").rename(tmp_path / "corrected-index.csv")
    assert "train/-green/night.png" in set(pd.read_csv(index).name)

    visitor.open("checks?run=sample:check&new=1").upload("Upload data", index)
    assert "43 colour images" in visitor.text


def test_reviewing_the_sample_changes_a_copy(visitor):
    before = (SAMPLE_RUNS / "check/result.safetensors").read_bytes()
    visitor.open("checks?run=sample:check").click("Reject all")
    assert "changes 0 labels" in visitor.text
    assert "sample" not in visitor.page.url
    assert (SAMPLE_RUNS / "check/result.safetensors").read_bytes() == before


def test_a_corrected_table_is_downloaded(visitor, server, tmp_path, capsys, monkeypatch):
    rows = pd.DataFrame({"size": [*range(30), *range(100, 130)], "label": ["small"] * 30 + ["large"] * 30})
    rows.assign(size=rows["size"] + 0.5, label=rows.label.mask(rows.index == 7, "large")).to_csv(
        tmp_path / "t.csv", index=False
    )
    monkeypatch.setenv("NETASSAY_HOME", str(server.home))
    run = as_json(capsys, "check", tmp_path / "t.csv")["run"]
    corrected = pd.read_csv(visitor.open(f"checks?run={run}").download("Corrected table"))
    assert corrected.label.tolist() == rows.label.tolist()
