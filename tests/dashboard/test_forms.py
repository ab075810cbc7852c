"""What a form shows is what runs, and what cannot run is refused beside its control."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.anomaly.request import AnomalyRequest
from core.base.files import SAMPLES, locate
from core.robustness.config import RobustnessConfig
from core.robustness.request import RobustnessRequest
from core.runs.execute import execute
from core.runs.workspace import Workspace
from dashboard.shared.options import options_of
from dashboard.shared.remedies import naming_controls
from dashboard.shared.typed_values import as_text, from_text
from dashboard.shared.widgets.draft import Draft
from dashboard.shell.topics import TOPICS
from tests.support.forms import FormPage

ROWS = b"weight,size\n" + b"".join(b"%d,%d\n" % (n, n * n % 11) for n in range(40))
OPTIONS = {option.name: option for option in options_of(RobustnessConfig)}


@pytest.mark.parametrize(
    ("topic", "label", "value", "message"),
    [
        (
            "augmentation",
            "Wrong labels to plant",
            "20",
            "Give a number that is at least 0 and at most 0.6. For 20%, write 0.2.",
        ),
        ("augmentation", "Recipes", [], "Choose at least 1."),
        ("robustness", "Inputs to score", "2.5", "Give a whole number that is at least 1."),
        ("robustness", "Radius", "nan", "Give a number that is above 0 and at most 1e+30."),
    ],
)
def test_a_bad_value_is_refused_in_plain_words(forms_alone, topic, label, value, message):
    page = FormPage(topic, new="1").set(label, value)
    assert page.problems == [message]
    assert page.run_button.disabled and f"first correct “{label}”" in page.captions


def test_settings_at_odds_are_refused_beside_the_later_one(forms_alone):
    page = FormPage("robustness", new="1").set("Norm", "inf").set("Second order", True)
    assert page.problems == ["The second-order score exists only in L2. Use “Norm: 2”."]
    assert "first correct “Second order”" in page.captions


def test_a_target_is_checked_against_the_models_classes(forms_alone, home):
    config = RobustnessConfig(target="giraffe")
    run = Workspace(home).new_run(RobustnessRequest(model="sample:mlp", data="sample:fashion-mnist", config=config))
    page = FormPage("robustness", run=run.id, new="1")
    assert page.problems[0].startswith("The target giraffe is not") and page.run_button.disabled


def test_a_stray_file_is_refused(forms_alone):
    page = FormPage("robustness", new="1").upload("Upload a model", "notes.txt", b"Dear all")
    assert "notes.txt is not a model" in page.problems[0] and page.run_button.disabled


def test_a_budget_for_exported_queries_does_not_limit_the_test(forms_alone):
    page = FormPage("ownership", new="1").set("Task", "Export queries").set("Query budget", "40").set("Seed", "3")
    assert page.run().request().config.budget == 40
    config = page.set("New run", True).set("Task", "Test suspects").run().request().config
    assert (config.budget, config.seed) == (None, 3)


def test_new_answers_replace_the_old_of_their_name(forms_alone):
    page = FormPage("ownership", new="1")
    for label in (b"cat", b"dog"):
        page.upload("Upload a suspect's answers", "answers.csv", b"id,label\nq1," + label)
    assert [Path(file).read_bytes()[-3:] for file in page["Suspects"].value] == [b"dog"]
    assert len(set(page["Suspects"].options)) == len(page["Suspects"].options)


def test_a_seal_belongs_to_its_private_data(forms_alone):
    seal = locate("sample:ownership/private").with_name("seal.json").read_bytes()
    page = FormPage("ownership", new="1").upload("Upload a seal", "seal.json", seal)
    run = page.run()
    assert run.request().sets.seal
    again = FormPage("ownership", run=run.id, new="1")
    assert again["Seal"].value == run.request().sets.seal
    assert again.set("Private data", "sample:ownership/public-blurred").run().request().sets.seal is None


def test_entries_outlast_a_reload_and_a_page_switch(forms_alone):
    page = FormPage("robustness", run="sample:robustness", new="1").set("Seed", "7")
    assert FormPage("robustness", **page.address)["Seed"].value == "7"
    assert page.go("anomaly").go("robustness")["Seed"].value == "7"


def test_data_chosen_once_is_the_default_elsewhere_without_the_samples_settings(forms_alone):
    page = FormPage("anomaly", run="sample:anomaly", new="1").set("What do you have?", "One file")
    assert page["False-alarm rate"].value == "0.01"
    chosen = page.upload("Upload data", "rows.csv", ROWS)["Data"].value
    assert page["False-alarm rate"].value == ""
    assert page.go("robustness").set("New run", True)["Data"].value == chosen


def test_a_model_and_its_data_follow_to_every_page_even_after_a_reload(forms_alone):
    page = FormPage("robustness", new="1").set("Model", "sample:flowers-cnn")
    data = page.upload("Upload data", "flowers.zip", (SAMPLES / "flowers.zip").read_bytes())["Data"].value
    page = FormPage("robustness", run=page.run().id)
    for topic in TOPICS:
        if topic.name != "robustness":
            assert data in [box.value for box in page.go(topic.name).set("New run", True).app.selectbox], topic.name
    assert page.go("augmentation").set("What to do", "Harden my model")["Model"].value == "sample:flowers-cnn"


def test_files_from_the_command_line_are_offered_until_they_are_gone(forms_alone, home, tmp_path):
    (tmp_path / "rows.csv").write_bytes(ROWS)
    run = Workspace(home).new_run(AnomalyRequest(data="rows.csv"), started_in=tmp_path)
    assert FormPage("anomaly", run=run.id, new="1").run().request().data == str(tmp_path / "rows.csv")
    (tmp_path / "rows.csv").unlink()
    page = FormPage("anomaly", run=run.id, new="1")
    assert "no longer there" in page.problems[0] and page.run_button.disabled


def test_a_setting_without_a_control_is_not_dropped_in_silence(forms_alone, home):
    config = RobustnessConfig(eps=(0.1,), damage=True)
    run = Workspace(home).new_run(RobustnessRequest(model="sample:mlp", data="sample:fashion-mnist", config=config))
    assert "no control for it: Everyday damage" in FormPage("robustness", run=run.id, new="1").captions


def test_a_draft_starts_one_run(no_worker, home):
    draft = Draft("token")
    for _ in range(2):
        draft.start(AnomalyRequest(data="sample:fashion-mnist"))
    assert Workspace(home).runs() == [draft.started]


def test_a_run_that_failed_on_its_input_offers_edit(no_worker, home):
    run = Workspace(home).new_run(AnomalyRequest(data="sample:missing"))
    with pytest.raises(core.InputError):
        execute(run)
    page = FormPage("anomaly", run=run.id)
    assert [button.label for button in page.app.button] == ["Edit"]
    page.app.button[0].click()
    assert page.redraw()["Data"].value == "sample:missing"


@pytest.mark.parametrize(
    ("text", "worded"),
    [
        ("Raise --radius for more.", "Raise “Radius” for more."),
        ("Use --preset paper or --proof always.", "Use “Effort: paper” or “Proof: always”."),
        ("Use --label COLUMN.", "Use “Label column”. Look under Preview and reading options."),
        ("As in --pixel-range=-1,1.", "As in “Pixel range: -1,1”. Look under Preview and reading options."),
        ("Trust it (--trust).", "Trust it (“Trust this file”). Look under Architecture and preprocessing."),
        ("my--label.csv has --nothing", "my--label.csv has --nothing"),
    ],
)
def test_a_flag_becomes_its_control(text, worded):
    assert naming_controls(text, "robustness") == worded


def test_every_flag_in_the_engines_messages_has_a_control():
    lines = [line for path in Path(core.__file__).parent.rglob("*.py") for line in path.read_text().splitlines()]
    flags = {flag for line in lines for flag in re.findall(r"(?<=[\s(\"])--[a-z][a-z-]*", line)}
    assert len(flags) > 20
    assert {flag for flag in flags if naming_controls(flag) == flag} <= {"--help", "--output"}


@given(st.lists(st.floats(0, 1e30) | st.integers(0, 255).map(lambda levels: levels / 255), min_size=1, max_size=4))
def test_numbers_come_back_from_their_text(numbers):
    assert from_text(OPTIONS["eps"], as_text(OPTIONS["eps"], tuple(numbers))) == tuple(numbers)


@given(st.lists(st.text('ab ,";é', min_size=1), min_size=1, max_size=3))
def test_names_come_back_from_their_text(names):
    assert from_text(OPTIONS["fixed"], as_text(OPTIONS["fixed"], tuple(names))) == tuple(names)
