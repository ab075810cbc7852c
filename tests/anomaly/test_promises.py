"""What a finding promises: the false-alarm rate, faulty cells, one threshold, and a detector that can be shared."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.anomaly.estimator import AnomalyDetector
from core.anomaly.fitting import cross_fit
from core.anomaly.result import AnomalyResult
from core.anomaly.rethreshold import set_threshold
from core.anomaly.thresholds import flagged_by_chance, threshold_for, without_slips
from core.anomaly.views import principal_axes
from core.data.load import load_data
from core.runs.run import SAMPLE_RUNS
from dashboard.anomaly.charts import exhibits

STRICT = AnomalyConfig(steps=4, baselines=False, false_alarm_rate=0.01)
CLEAN = {
    "correlated": lambda r: r.normal(size=(900, 1)) @ r.normal(size=(1, 4)) + r.normal(0, 0.03, (900, 4)),
    "uniform": lambda r: r.random((900, 1)),
    "heavy-tailed": lambda r: r.standard_t(2, (900, 4)),
    "repeated": lambda r: np.repeat(r.normal(size=(300, 6)), 3, 0),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_one_clean_file_is_flagged_at_the_rate_asked_for(kind):
    result = detect_anomalies(CLEAN[kind](np.random.default_rng(0)), config=STRICT)
    assert 6 <= len(result.flagged) <= 12 and "none stands out clearly" in result.finding


def test_plain_anomalies_in_one_file_are_all_flagged_whatever_the_rate():
    random = np.random.default_rng(0)
    x = np.r_[random.normal(size=(570, 6)), random.normal(0, 2, (30, 6)) + 8]
    result = detect_anomalies(x, config=STRICT)
    assert set(range(570, 600)) <= set(result.flagged) and len(result.flagged) < 40
    assert "30 stand out clearly" in result.finding


@pytest.mark.parametrize("one_file", [False, True])
def test_faulty_cells_are_flagged_with_their_reason(parcels, tmp_path, one_file):
    new = parcels(300, seed=1).astype({"price": object}).assign(**{"parcel id": [f"P{n}" for n in range(300)]})
    cells = ["ERROR", "inf", ">9999", "#DIV/0!", ""]
    new.loc[:4, "price"] = cells
    new.to_csv(tmp_path / "new.csv", index=False)
    sources = [tmp_path / "new.csv"] if one_file else [parcels(300), tmp_path / "new.csv"]
    result = detect_anomalies(*sources, config=STRICT, output=tmp_path)
    reasons = [f"price is {cell}, expected a number" for cell in cells[:4]]
    reasons.append("price is missing, expected a filled cell")
    assert {item.name: item.reason for item in result.explanations[:5]} == {
        f"row {n + 2} (parcel id P{n})": reason for n, reason in enumerate(reasons)
    }
    assert result.clear_count >= 5 and not any("added nothing" in note for note in result.notes)
    assert AnomalyDetector.load(tmp_path / "anomaly.detector").predict(tmp_path / "new.csv")[:5].all()


def test_text_that_normal_rows_often_hold_is_no_fault(parcels):
    def censored(table):
        return table.assign(weight=table.weight.astype(str).mask(table.weight < 2, "<2"))

    assert len(detect_anomalies(censored(parcels(500)), censored(parcels(300, 1)), STRICT).flagged) < 10


@pytest.mark.parametrize("seed", range(5))
def test_a_sentinel_among_normal_rows_hides_no_later_fault(seed):
    random = np.random.default_rng(0)
    normal, new = random.normal(20, 2, (800, 5)), random.normal(20, 2, (20, 5))
    normal[5, 0], new[:, 0] = -999, 40
    assert len(detect_anomalies(normal, new, STRICT.model_copy(update={"seed": seed})).flagged) == 20


def test_a_slip_among_held_out_scores_does_not_set_the_threshold():
    scores = np.random.default_rng(0).chisquare(5, 150) / 5
    assert np.array_equal(without_slips(np.r_[scores, 5000]), scores) and len(without_slips(scores)) == 150


def test_an_unseen_city_is_flagged_among_fifty(parcels):
    def placed(table):
        return table.assign(city=[f"Town {chr(65 + n % 25)}{'xy'[n % 50 // 25]}" for n in range(len(table))])

    new = placed(parcels(200, 1))
    new.loc[0, "city"] = "Atlantis"
    result = detect_anomalies(placed(parcels(1000)), new, STRICT)
    assert result.explanations[0].reason == "city is Atlantis, expected a value seen before"
    assert 0 in result.flagged and len(result.flagged) < 10
    assert sum("rare" in item.reason for item in result.explanations) < 20


def test_no_record_can_be_read_back_from_a_detector():
    x = np.random.default_rng(0).random((300, 8))
    detector = AnomalyDetector().fit(np.repeat(x, 4, 0)).detector_
    codings = detector.encoding.codings
    slots = detector.network.decoded_slots().detach().numpy() * [c.span for c in codings]
    slots += [c.centre[0] for c in codings]
    assert np.abs(x[:, None] - slots).max(2).min() > 0.03


def test_chance_is_exceeded_in_one_run_of_twenty_at_most():
    random, exceeded = np.random.default_rng(0), 0
    for _ in range(100):
        held_out, fresh = random.exponential(size=100), random.exponential(size=400)
        threshold = threshold_for(held_out, 0.05)
        exceeded += (fresh > threshold).sum() > flagged_by_chance(held_out, threshold, 400)
    assert exceeded <= 8


def test_a_finding_says_whether_chance_explains_the_flags(parcels):
    new = parcels(200, 1).assign(sent=pd.date_range("2024-01-01", periods=200))
    assert "no more than chance explains" in detect_anomalies(parcels(500), new, AnomalyConfig(steps=4)).finding
    new.loc[:39, "price"] += 60
    result = detect_anomalies(parcels(500), new, AnomalyConfig(steps=4))
    assert ", more than chance explains" in result.finding and "out clearly: start with row" in result.finding
    assert "Trends over time are not judged." in result.notes[-1]
    assert "Scores along time" in [shown.title for shown in exhibits(result)]


def test_everything_follows_a_moved_threshold(tmp_path):
    run = shutil.copytree(SAMPLE_RUNS / "anomaly", tmp_path / "run")
    before = AnomalyResult.load(run / "result.json")
    set_threshold(run, float(np.sort(before.scores)[-11:-9].mean()))
    moved = AnomalyResult.load(run / "result.json")
    assert moved.finding.startswith("10 of 1,000 rows") and "set by hand" in moved.notes[0]
    assert pd.read_csv(run / "files/scored.csv").anomaly_flag.sum() == 10
    again = detect_anomalies("sample:anomaly/synthetic-taxi-new", detector=run / "files/anomaly.detector")
    assert again.flagged.tolist() == moved.flagged.tolist()
    assert set_threshold(run, before.threshold).notes == before.notes


def test_labelled_images_are_learnt_from_the_good_ones_alone(bars):
    images, labels = bars(60), np.repeat([0, 1], [40, 20])
    images[40:] = np.random.default_rng(0).integers(0, 256, images[40:].shape)
    config = AnomalyConfig(steps=10, baselines=False)
    result = detect_anomalies((images, labels), config=config)
    assert set(range(40, 60)) <= set(result.flagged) and len(result.flagged) <= 23
    assert np.array_equal(np.sort(result.normal_scores), np.sort(result.scores[:40]))
    folds, _ = cross_fit(load_data((images, labels)), config.model_copy(update={"steps": 1}), {}, normal=labels == 0)
    assert all(fold.known.max() < 40 and not np.intersect1d(fold.known, fold.scored).size for fold in folds)


def test_a_wide_tables_axes_agree_with_the_exact_ones():
    random = torch.Generator().manual_seed(0)
    y = torch.randn(200, 5, generator=random) @ torch.randn(5, 300, generator=random)
    added = torch.rand(300, generator=random).double()
    variances, axes = principal_axes(y, added, 5)
    exact, exact_axes = torch.linalg.eigh((y.T @ y / 200).double() + added.diag())
    torch.testing.assert_close(variances, exact.flip(0)[:5], rtol=1e-4, atol=0)
    assert (axes * exact_axes.flip(1)[:, :5]).sum(0).abs().min() > 0.999
