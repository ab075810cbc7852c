"""What users stored with a released version opens in this one. Never regenerate the files in stored/."""

import json
from pathlib import Path

import pytest

from core import AnomalyDetector, load_model
from core.base.exports import to_json
from core.runs.catalogue import ANALYSES
from core.runs.run import runs_in
from dashboard.shared.command_line import command_line
from dashboard.shell.report.render import render_report

STORED = Path(__file__).parent / "stored"
RUNS = runs_in(STORED)


def holds(now, then):
    """Later versions may add fields, but may not lose or change one."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def test_there_is_a_run_of_each_kind():
    assert {run.command for run in RUNS} == set(ANALYSES)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.id)
def test_a_stored_run_opens_whole(run):
    printed = json.loads((run.folder / "printed.json").read_text("utf-8"))
    assert holds(json.loads(to_json(run.result().summary())), printed)
    assert command_line(run.request()).startswith(f"netassay {run.command} ")
    assert all(digest in render_report([run]) for digest in printed["fingerprints"].values())


def test_a_stored_detector_gives_the_scores_that_it_gave():
    printed = json.loads((STORED / "anomaly/printed.json").read_text("utf-8"))
    detector = AnomalyDetector.load(STORED / "anomaly/files/anomaly.detector")
    assert detector.decision_function(STORED / "anomaly/new.csv") == pytest.approx(printed["scores"], rel=1e-2)


def test_a_stored_student_loads():
    assert load_model(STORED / "augment/files/student.safetensors").class_names[0] == "T-shirt"
