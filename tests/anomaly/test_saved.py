"""The files in fixtures/ were saved in format 1. They are never remade: every later version must open them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch

from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import METADATA_KEY
from core.anomaly.estimator import AnomalyDetector
from core.base.errors import InputError
from core.base.files import SAMPLES
from dashboard.cli.main import main

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_table_detector_of_format_1_gives_the_scores_that_it_gave():
    rows = pd.read_csv(FIXTURES / "parcels.csv")
    detector = AnomalyDetector.load(FIXTURES / "parcels.detector")
    np.testing.assert_allclose(detector.decision_function(rows), rows.anomaly_score, rtol=0.02)
    assert detector.predict(rows).tolist() == rows.anomaly_flag.tolist()


def test_an_image_detector_of_format_1_gives_the_scores_that_it_gave():
    with np.load(FIXTURES / "bars.npz") as stored:
        scores = AnomalyDetector.load(FIXTURES / "bars.detector").decision_function(stored["x"])
        np.testing.assert_allclose(scores, stored["scores"], rtol=0.02)


def test_a_saved_detector_keeps_its_rate_unless_given_another(parcels, tmp_path):
    first = detect_anomalies(
        parcels(500), parcels(99, 1), AnomalyConfig(steps=4, false_alarm_rate=0.2), output=tmp_path
    )
    again, stricter = (
        detect_anomalies(
            parcels(99, 1), config=AnomalyConfig(false_alarm_rate=r), detector=tmp_path / "anomaly.detector"
        )
        for r in (None, 0.02)
    )
    assert np.array_equal(again.scores, first.scores) and again.threshold == first.threshold < stricter.threshold


def test_other_files_are_refused_with_the_reason(tmp_path):
    whole = FIXTURES / "parcels.detector"
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:-10])
    safetensors.torch.save_file(safetensors.torch.load_file(whole), tmp_path / "newer", {METADATA_KEY: '{"format": 9}'})
    for path, message in [
        (tmp_path / "cut", "damaged"),
        (FIXTURES / "parcels.csv", "not a detector"),
        (SAMPLES / "runs/anomaly/result.safetensors", "not a detector"),
        (tmp_path / "newer", "newer netassay"),
    ]:
        with pytest.raises(InputError, match=message):
            AnomalyDetector.load(path)


def test_the_command_saves_a_detector_and_runs_it_on_a_new_file(tmp_path, capsys):
    def run(*arguments):
        main(["anomaly", *arguments, "--json"])
        return json.loads(capsys.readouterr().out)

    normal, new = "sample:anomaly/synthetic-taxi-normal", "sample:anomaly/synthetic-taxi-new"
    first = run(normal, "--test", new, "--label", "label", "--false-alarm-rate", "0.01", "--output", str(tmp_path))
    assert len(first["scores"]) == 1000 and first["auc"] > 0.98 and {"fit", "score"} <= set(first["seconds"])
    assert first["flagged"] == np.flatnonzero(np.array(first["scores"]) > first["threshold"]).tolist()
    assert run(new, "--detector", str(tmp_path / "anomaly.detector"))["flagged"] == first["flagged"]
