"""The pages for showing and teaching, in Chromium."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from core import Classifier, load_data, load_model
from core.models.native import save_native
from core.runs.run import SAMPLE_RUNS, runs_in
from core.runs.workspace import Workspace
from dashboard.robustness.lesson_questions import PHOTOGRAPH, QUESTIONS
from dashboard.shared.remedies import naming_controls
from dashboard.shell.story import STEPS, step_on
from dashboard.shell.topics import TOPICS
from sample_models.rebuild.robustness import MLP
from tests.support.browser import Visitor
from tests.support.command import QUICK, as_json


def answer(home, step):
    return naming_controls(step.answer(Workspace(home).find(step.run_id).result()))


def test_the_overview_answers_each_question_and_leads_on(visitor, home):
    visitor.open()
    expect(visitor.page.locator(".finding")).to_have_text([answer(home, step_on(topic)) for topic in TOPICS])
    expect(visitor.page.locator(".js-plotly-plot, .gallery")).to_have_count(len(TOPICS[1:]))
    expect(visitor.page.get_by_text("Everyday damage")).to_be_visible()
    expect(visitor.page.get_by_text(re.compile("Computing on: (?!starting)"))).to_be_visible()
    visitor.click("Audit my model")
    expect(visitor.page.get_by_text("Time budget")).to_be_visible()
    visitor.click("Overview", "link").click("See the evidence", "link")
    expect(visitor.page.get_by_text("netassay robustness sample:flowers-cnn")).to_be_visible()
    visitor.click("Overview", "link").click("Try it on mine", "link")
    expect(visitor.page.get_by_text("Upload a model")).to_be_visible()


@pytest.mark.parametrize("run", runs_in(SAMPLE_RUNS), ids=lambda run: run.id)
def test_every_tab_of_every_sample_opens(visitor, run):
    topic = next(topic for topic in TOPICS if run.command in topic.commands)
    visitor.open(f"{topic.name}?run={run.id}")
    assert visitor.finding == naming_controls(run.result().finding, run.command)
    for tab in visitor.page.get_by_role("tablist").first.get_by_role("tab").all():
        tab.click()
        visitor.settle().assert_no_errors()
    assert visitor.page.locator(".problem").count() == 0


def test_each_step_of_the_demo_fits_a_projector(visitor, home):
    visitor.open("demo")
    for step in STEPS:
        expect(visitor.page.get_by_role("heading", name=step.title)).to_be_visible()
        expect(visitor.page.locator(".finding")).to_have_text(answer(home, step))
        assert visitor.settle().page.get_by_test_id("stMain").evaluate("main => main.scrollHeight") <= 720, step.title
        visitor.click("Back" if step is STEPS[-1] else "Next")
    expect(visitor.page.get_by_role("heading", name=STEPS[-2].title)).to_be_visible()


def test_the_presenters_place_and_a_live_run_outlast_a_detour(visitor, server):
    before, live = set(Workspace(server.home).runs()), visitor.page.get_by_text("This is a live run.")
    visitor.open("demo?step=6").page.get_by_role("button", name="Run again live").click()
    expect(live).to_be_visible()
    expect(visitor.click("Back").page.get_by_text("This is a saved run.")).to_be_visible()
    visitor.click("Next")
    expect(live).to_be_visible()
    expect(visitor.page.locator(".finding")).to_contain_text("“rival-a” was built from")
    (run,) = set(Workspace(server.home).runs()) - before
    expect(visitor.click("See the evidence", "link").page.get_by_text(f"Run {run.id}")).to_be_attached()
    visitor.page.go_back()
    expect(live).to_be_visible()
    visitor.click("History", "link").click("Guided demo", "link")
    expect(live).to_be_visible()
    expect(visitor.click("Show the saved run").page.get_by_text("This is a saved run.")).to_be_visible()
    assert "This is a saved run." in visitor.open(f"demo?step=1&run={run.id}").text


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.name)
def test_each_lesson_redraws_when_a_slider_moves(visitor, topic):
    visitor.open(f"lessons?lesson={topic.title}")
    expect(visitor.page.get_by_role("slider").first).to_be_attached()
    moved = 0
    for tab in visitor.page.get_by_role("tab").all() or [None]:
        if tab:
            tab.click()
        before = visitor.settle().text
        for slider in visitor.page.get_by_role("slider").all()[:1]:
            slider.press("ArrowLeft")
            slider.press("ArrowLeft")
            moved += visitor.settle().text != before
        visitor.assert_no_errors()
    assert moved
    assert visitor.page.locator(".katex-error").count() == 0


def test_the_quiz_exposes_the_masked_model(visitor):
    visitor.open("lessons").click("Spot the faker", "tab")
    visitor.page.get_by_test_id("stRadio").get_by_text("A", exact=True).click()
    expect(visitor.page.locator(".finding")).to_contain_text("No: it is model B")


def test_a_student_fools_their_own_photograph_and_is_asked_why(visitor, tmp_path):
    rose = load_data("sample:flowers", part="test").x[113].transpose(1, 2, 0)
    Image.fromarray(rose).resize((900, 600)).save(tmp_path / "mine.jpg")
    visitor.open("lessons").click("Your own", "radio").upload("Upload a photograph", tmp_path / "mine.jpg")
    visitor.page.get_by_role("slider").press("End")
    expect(visitor.page.locator(".finding")).to_contain_text("at most 16 levels of 255, “roses” becomes")
    question = QUESTIONS[PHOTOGRAPH][0]
    for answer, reply in ((question.wrong[0], "Not quite."), (question.right, "Right.")):
        visitor.page.get_by_text(answer).click()
        expect(visitor.page.get_by_text(f"{reply} {question.why}")).to_be_visible()
    visitor.click("Glossary", "radio").click("Robustness", "radio")
    expect(visitor.page.locator(".finding")).to_contain_text("at most 16 levels")


def tick(visitor, row):
    """Streamlit draws its tables on a canvas."""
    visitor.page.get_by_test_id("stDataFrame").first.click(position={"x": 16, "y": 35 * row + 52})
    visitor.settle()


def test_history_renames_compares_and_deletes(visitor, server, capsys, monkeypatch):
    monkeypatch.setenv("NETASSAY_HOME", str(server.home))
    older, newer = (Workspace(server.home).find(as_json(capsys, *QUICK, "--seed", seed)["run"]) for seed in (1, 2))
    tick(visitor.open("history"), 0)
    assert "--seed 2" in visitor.text
    visitor.click("Rename").page.get_by_role("textbox", name="Name").fill("**Friday**")
    visitor.click("Save")
    assert newer.title == "**Friday**"
    tick(visitor, 1)
    visitor.click("Compare")
    expect(visitor.page.get_by_role("heading", name="**Friday**")).to_be_visible()
    expect(visitor.page.get_by_text("Settings that differ")).to_be_visible()
    tick(visitor.click("History", "link"), 1)
    visitor.click("Delete").click("Yes, delete")
    assert (older.folder.exists(), newer.folder.exists()) == (False, True)
    assert "no saved run" in visitor.open(f"robustness?run={older.id}").text


def open_report(browser, path):
    reader = Visitor(browser, "")
    reader.page.context.set_offline(True)
    reader.page.goto(path.as_uri())
    return reader


def test_a_report_of_all_samples_opens_offline_and_prints(browser, capsys, tmp_path):
    runs = runs_in(SAMPLE_RUNS)
    as_json(capsys, "report", *(run.id for run in runs), "-o", tmp_path / "report.html")
    reader = open_report(browser, tmp_path / "report.html")
    expect(reader.page.locator(".aside + .finding")).to_have_text([run.result().finding for run in runs])
    expect(reader.page.locator(".js-plotly-plot, .gallery")).to_have_count(reader.page.locator("figure").count())
    text = reader.page.inner_text("body")
    assert all(digest in text for run in runs for digest in run.result().fingerprints.values())
    assert all(limit in text for topic in TOPICS for limit in topic.limits)
    assert reader.page.pdf().startswith(b"%PDF")
    reader.assert_no_errors()
    reader.page.context.close()


MARKUP = "<b>x<img src=x> **y** [z](w) :smile: $q$ www.a.bc"


def assert_only_text(page):
    """Charts shorten long names, so only the start is looked for."""
    assert MARKUP[:10] in page.inner_text("body").replace("\u2060", "")
    assert (
        page.locator("img[src=x], a[href=w], a[href*='a.bc'], .katex, strong:text-is('y'), b:text-is('x')").count() == 0
    )


def test_class_and_file_names_stay_text_on_the_page_and_in_the_report(
    visitor, browser, server, capsys, monkeypatch, tmp_path
):

    names = [f"{MARKUP}{digit}" for digit in range(10)]
    save_native(
        Classifier(load_model("sample:mlp").network, MLP.input_shape, names), MLP, tmp_path / f"{MARKUP}.safetensors"
    )
    (folder := tmp_path / "images").mkdir()
    for letter, image in zip("ab", load_data("sample:fashion-mnist", limit=2).x, strict=True):
        Image.fromarray(image[0]).save(folder / f"{letter}{MARKUP}.png")
    monkeypatch.setenv("NETASSAY_HOME", str(server.home))
    run = as_json(capsys, "robustness", tmp_path / f"{MARKUP}.safetensors", folder, "--preset", "quick")["run"]

    visitor.open(f"robustness?run={run}")
    assert_only_text(visitor.page)
    expect(visitor.page.locator(".gallery", has_text="<b>x<img src=x>").first).to_be_visible()
    reader = open_report(browser, visitor.download("Report").rename(tmp_path / "report.html"))
    assert_only_text(reader.page)
    reader.assert_no_errors()
    reader.page.context.close()
    assert_only_text(visitor.open(f"robustness?run={run},{run}").page)


def test_column_names_stay_text(visitor, server, capsys, monkeypatch, tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 2))
    values[0, 0] = 30
    np.savetxt(tmp_path / "rows.csv", values, delimiter=",", header=f"{MARKUP},plain", comments="")
    monkeypatch.setenv("NETASSAY_HOME", str(server.home))
    visitor.open(f"anomaly?run={as_json(capsys, 'anomaly', tmp_path / 'rows.csv')['run']}")
    seen = False
    for tab in visitor.page.get_by_role("tab").all():
        tab.click()
        if seen_here := "<b>x" in visitor.settle().text:
            assert_only_text(visitor.page)
        seen |= seen_here
    assert seen
