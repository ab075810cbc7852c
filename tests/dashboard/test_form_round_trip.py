"""Every form: fill each control, run, reopen, and get the same request. New topics and settings are found by it."""

import pytest

from core.data.options import DataOptions
from core.models.options import ModelOptions
from core.runs.request import request_type
from core.runs.run import SAMPLE_RUNS, runs_in
from core.runs.workspace import Workspace
from dashboard.shared.options import options_of
from dashboard.shell.topics import TOPICS, topic_of
from tests.support.forms import FormPage

pytestmark = pytest.mark.usefixtures("forms_alone")

OF_A_FILE = {option.field.description for kind in (DataOptions, ModelOptions) for option in options_of(kind)}
"""These options suit only certain files, and have a test of their own."""


def other_text(option, now):
    if option.kind not in (int, float):
        return '"a, b",c' if option.many else "text"
    low, high = option.limit("ge", "gt") or 0, option.limit("le", "lt")
    if option.kind is int:
        return str(
            next(number for number in (low + 32, low + 2, low + 1) if str(number) != now and number <= (high or number))
        )
    return "2/255, 0.3" if option.many else repr(low + (min(high or low + 1, low + 1) - low) / 4)


def change(control, option):
    """A list of files gets its next sample, if it has one."""
    if control.type == "toggle":
        control.set_value(not control.value)
    elif control.type == "text_input":
        control.set_value(other_text(option, control.value))
    else:
        chosen = control.values if control.type == "multiselect" else [control.options[control.index]]
        others = [title for title in control.options if title not in chosen and "Public set" not in title]
        others = [title for title in others if title.startswith(("Sample", "From"))] or others
        if others:
            control.set_value([*control.value, others[0]] if control.type == "multiselect" else others[0])


def fill(page, options):
    """Change every control, and those that this brings out. Put back what the form refuses. Returns what changed."""
    before = {}
    while fresh := [one for one in page.controls if one.label not in before and one.type != "radio"]:
        for control in fresh:
            before[control.label] = control.value
            change(control, options.get(control.label))
        page.redraw()
    while refused := [label for label in before if f"“{label}”" in page.captions.partition("first correct")[2]]:
        page.set(refused[0], before.pop(refused[0]))
    return before


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.name)
def test_a_filled_form_reopens_as_the_same_request(topic):
    declared = [option for command in topic.commands for option in options_of(request_type(command))]
    options = {option.title: option for option in declared}
    radios = FormPage(topic.name, new="1").app.radio
    labels, set_names = set(), set()
    for task in radios[0].options if radios else [None]:
        page = FormPage(topic.name, new="1")
        if task:
            page.set(radios[0].label, task)
        if page.run_button is None:
            continue
        fill(page, options)
        shown = {control.label: control.value for control in page.controls}
        request = (run := page.run()).request()
        again = FormPage(topic.name, run=run.id, new="1")
        assert {control.label: control.value for control in again.controls} == shown
        assert again.run().request() == request
        labels |= set(shown)
        set_names |= {one.name for one in options_of(type(request)) if one.value_in(request) != one.default}
    out_of_reach = [one.name for one in declared if one.field.description not in OF_A_FILE]
    out_of_reach = [
        name
        for name in out_of_reach
        if name not in set_names and not any(one.name == name and one.title in labels for one in declared)
    ]
    # A table's settings and seals are in the test of files. An encoder may be a folder, which no page may name.
    assert set(out_of_reach) <= {"units", "fixed", "seal", "encoder"}


@pytest.mark.parametrize("run", runs_in(SAMPLE_RUNS), ids=lambda run: run.id)
def test_a_sample_reopens_as_its_own_request(run):
    assert FormPage(topic_of(run.command).name, run=run.id, new="1").run().request() == run.request()


TABLE = b"note\nweight;size;kind;when;id\n" + b"".join(
    b"%d,5;%d;%d;01/02/2024;%d\n" % (n, n % 7, n % 2, n) for n in range(30)
)


def test_files_and_how_to_read_them_come_back(home):
    older = Workspace(home).store("data", {"rows.csv": b"a,b\n1,2\n"})
    page = FormPage("robustness", new="1").upload("Upload a model", "m.pt", b"\x80one")
    page.set("Model card", False).upload("Upload data", "rows.csv", TABLE).open_folds()
    entries = {"Decimal mark": "comma", "Date order": "day-first", "Separator": "semicolon", "Header row": "2"}
    entries |= {"Encoding": "cp1252", "Architecture": "resnet18", "Input shape": "2", "Mean": "0.1, 0.2"}
    entries |= {"Standard deviation": "3", "Value of white": "255", "Blue first": True, "Trust this file": True}
    columns = {"Label column": "kind", "Number columns": ["weight"], "Category columns": ["size"]}
    columns |= {"Date columns": ["when"], "Ignored columns": ["id"], "A table's units": "raw", "Fixed columns": "size"}
    for part in (entries, columns):
        for label, value in part.items():
            page[label].set_value(value)
        page.redraw()
    request = (run := page.run()).request()
    assert request.data != str(older) and request.model_options.mean == (0.1, 0.2) and request.model_options.trust
    assert request.data_options.header_row == 2 and request.data_options.ignore_columns == ("id",)
    again = FormPage("robustness", run=run.id, new="1")
    assert "Header row: 2" in again.captions and "Trust this file: yes" in again.captions
    assert again.run().request() == request
