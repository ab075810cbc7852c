import io
import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from core.base.files import home
from core.data.dataset import Dataset
from core.models.load import load_model
from core.ownership.config import OwnershipConfig
from core.ownership.statistics import welch_test
from core.runs.workspace import Workspace
from dashboard.ownership import charts, toy


def reads(visitor, text):
    """Waits for it, since a click may not have started its redraw yet."""
    expect(visitor.page.get_by_test_id("stMain")).to_contain_text(text)


def test_a_run_reads_used_for_a_stolen_model_and_inconclusive_for_an_independent_one(visitor):
    visitor.open("ownership?new=1").run()
    for name, verdict in (("extracted-labels", "used"), ("independent-1", "inconclusive")):
        assert visitor.page.get_by_role("heading", name=re.compile(rf"^{name}\b.*\b{verdict}$")).count() == 1
    assert "matches a seal" in visitor.text


def test_queries_leave_the_page_and_answers_come_back(visitor, tmp_path):
    visitor.open("ownership?new=1").toggle("Export queries").run("Prepare the queries")
    with zipfile.ZipFile(visitor.download("queries.zip")) as archive:
        queries = dict(np.load(io.BytesIO(archive.read("queries.npz"))))
    labels = load_model("sample:ownership/distilled").logits(Dataset(queries["x"]).tensor()).argmax(1)
    pd.DataFrame({"id": queries["id"], "label": labels}).to_csv(tmp_path / "*their* <b>api.csv", index=False)
    visitor.open("ownership?new=1").upload("Upload a suspect's answers", tmp_path / "*their* <b>api.csv").run()
    assert visitor.finding.startswith("“*their* <b>api” was built from the private data")
    assert visitor.page.get_by_role("heading", name="*their* <b>api").count() == 1


def test_the_saved_samples_show_their_evidence(visitor):
    visitor.open("ownership?run=sample:ownership")
    assert "Suspects beside the controls" in visitor.text
    reads(visitor.click("One suspect", "tab"), "The most telling examples")
    reads(visitor.click("MinGD", "radio"), "Distance to each class")
    reads(visitor.click("Three methods", "tab"), "The three methods")
    visitor.open("ownership?run=sample:ownership-unfair")
    assert "withheld" in visitor.text and "Same image quality: failed" in visitor.text


def test_a_split_is_a_saved_run_whose_zip_stands_for_both_sets(visitor, private, tmp_path):
    pd.DataFrame(private.x, columns=private.columns).assign(label=private.y).to_csv(tmp_path / "cases.csv")
    visitor.open("ownership?new=1&run=sample:ownership-unfair").toggle("Make a sealed split")
    finding = visitor.upload("Upload data to split", tmp_path / "cases.csv").run("Split and seal").finding
    assert visitor.open(visitor.page.url.rpartition("/")[2]).finding == finding
    shutil.copy(visitor.download("split.zip"), tmp_path / "split.zip")
    assert sorted(zipfile.ZipFile(tmp_path / "split.zip").namelist()) == ["private.csv", "public.csv", "seal.json"]
    visitor.open("ownership?new=1").toggle("Could we prove it?").upload("Upload private data", tmp_path / "split.zip")
    reads(visitor, "To run, first correct “Your own model”")
    visitor.toggle("I have trained my model").run()
    assert "kinds of copy" in visitor.finding and "matches a seal" in visitor.text


def test_a_report_shows_private_images_only_if_asked():
    result = Workspace(home()).find("sample:ownership").result()
    asked = result.model_copy(update={"config": result.config.model_copy(update={"show_examples": True})})
    titles = [{shown.title for shown in charts.exhibits(one)} for one in (result, asked)]
    assert titles[1] - titles[0] == {"The most telling examples"}


def test_the_lesson_shows_a_theft_and_a_framing(visitor):
    reads(visitor.open("lessons?lesson=Ownership"), "used.")
    reads(visitor.click("Other points", "radio"), "inconclusive.")
    reads(visitor.click("Framing an honest model", "tab"), "alone accuses it. netassay withholds")


def test_users_text_stays_text_in_charts(infer, thief):
    result = infer({"<i>mine</i>": thief}, OwnershipConfig(compare=True, walk_samples=10), victim=thief)
    drawn = "".join(str(shown.figure) for shown in charts.exhibits(result))
    assert "&lt;i&gt;mine" in drawn and "&lt;b&gt;high" in drawn
    assert "<i>" not in drawn and "<b>" not in drawn
    assert any("MinGD needs the gradients" in note for note in result.notes)


@pytest.mark.parametrize("flaw", ["labels", "noise", "picked"])
def test_the_lessons_public_set_is_fair_until_it_is_spoilt(flaw):
    honest, private = toy.Vote(toy.draw(100, 3), toy.SMOOTH), toy.draw(200, 4)
    fair, unfair = (toy.spoil(toy.draw(200, 5), flaw, share, honest) for share in (0, 0.6))
    assert all(check.passed for check in toy.fairness(private, fair))
    assert not all(check.passed for check in toy.fairness(private, unfair))
    scores = np.concatenate([toy.walk(honest, points).scores for points in (private, fair)])
    assert welch_test(scores, np.arange(400) < 200, 0.01).p_value > 0.01
