"""What users stored with a released version opens in this one. Never regenerate the files in stored/."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from core import AnomalyDetector, Seal, load_model
from core.base.exports import to_json
from core.data.together import Input
from core.ownership.inputs import read_sets
from core.runs.run import runs_in
from dashboard.shared.command_line import command_line
from dashboard.shell.report.render import render_report

STORED = Path(__file__).parent / "stored"
RUNS = runs_in(STORED) + runs_in(STORED / "format-2")


def holds(now, then):
    """Later versions may add fields, but may not lose or change one."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def test_there_is_a_run_of_each_released_kind():
    assert {run.command for run in RUNS} == {"anomaly", "augment", "ownership", "robustness", "theft-lab"}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.folder.parent.name}/{run.id}")
def test_a_stored_run_opens_whole(run):
    printed = json.loads((run.folder / "printed.json").read_text("utf-8"))
    assert holds(json.loads(to_json(run.result().summary())), printed)
    assert command_line(run.request()).startswith(f"netassay {run.command} ")
    assert all(digest in render_report([run]) for digest in printed["fingerprints"].values())


def test_a_stored_detector_gives_the_scores_that_it_gave():
    printed = json.loads((STORED / "anomaly/printed.json").read_text("utf-8"))
    detector = AnomalyDetector.load(STORED / "anomaly/files/anomaly.detector")
    assert detector.decision_function(STORED / "anomaly/new.csv") == pytest.approx(printed["scores"], rel=1e-2)


def test_a_detector_of_format_2_gives_the_scores_that_it_gave():
    folder = STORED / "format-2/anomaly"
    scores = AnomalyDetector.load(folder / "files/anomaly.detector").decision_function(STORED / "anomaly/new.csv")
    assert scores == pytest.approx(json.loads((folder / "scores.json").read_text()), rel=1e-2)


def test_a_seal_of_format_2_matches_and_keeps_its_digest():
    folder = STORED / "format-2/sealed-images"
    halves = [Input(folder / f"{side}.npz") for side in ("private", "public")]
    status = read_sets(halves, Seal.read(folder / "seal.json"))[1]
    assert (status.state, status.digest) == ("matches", hashlib.sha256((folder / "seal.json").read_bytes()).hexdigest())


@pytest.mark.parametrize("folder", [STORED, STORED / "format-2"])
def test_a_stored_student_loads(folder):
    assert load_model(folder / "augment/files/student.safetensors").class_names[0] == "T-shirt"


@pytest.mark.parametrize(("name", "ending"), [("table", "csv"), ("images", "npz")])
def test_a_seal_of_format_1_matches_and_keeps_its_digest(name, ending):
    """The table's hashes cover a column, No, that is now taken for row numbers."""
    folder = STORED / "format-1" / f"sealed-{name}"
    halves = [Input(folder / f"{side}.{ending}") for side in ("private", "public")]
    status = read_sets(halves, Seal.read(folder / "seal.json"))[1]
    assert (status.state, status.digest) == ("matches", hashlib.sha256((folder / "seal.json").read_bytes()).hexdigest())
    assert read_sets(halves[::-1], Seal.read(folder / "seal.json"))[1].state == "differs"


def test_a_detector_of_format_1_goes_on_reading_times_in_utc():
    folder = STORED / "format-1"
    scores = AnomalyDetector.load(folder / "times.detector").decision_function(folder / "times.csv")
    assert scores == pytest.approx(json.loads((folder / "times.json").read_text()), rel=1e-2)


def test_a_detector_of_format_1_goes_on_reading_16_bits_up_to_65535():
    detector = AnomalyDetector.load(STORED.parents[1] / "anomaly/fixtures/bars.detector")
    frames = np.full((2, *detector.detector_.reading.image_shape), 4000, np.uint16)
    assert detector.decision_function(frames) == pytest.approx(detector.decision_function(frames / 65535), rel=1e-4)
