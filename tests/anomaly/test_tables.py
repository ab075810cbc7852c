import io

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.anomaly.estimator import AnomalyDetector
from core.anomaly.exports import reflagged
from core.anomaly.fitting import cross_fit
from core.anomaly.result import AnomalyResult
from core.base.errors import InputError
from core.data.load import load_table
from core.data.options import DataOptions

QUICK = AnomalyConfig(steps=4, baselines=False)


@pytest.fixture(scope="module")
def fitted(parcels):
    return AnomalyDetector().fit(parcels(3000))


@pytest.fixture
def faulty(parcels):
    """Every tenth of 300 parcels has the width of a different one."""
    table = parcels(300, seed=1).assign(label=0)
    table.loc[::10, "width"] += np.where(table.weight[::10] > 10, -7, 7)
    table.loc[::10, "label"] = 1
    return table


def test_it_finds_ordinary_values_in_a_wrong_combination(fitted, faulty):
    assert roc_auc_score(faulty.label, fitted.decision_function(faulty)) > 0.99


def test_the_comparison_shows_the_stronger_nearest_neighbours_even_where_it_wins():
    x, digit = load_digits(return_X_y=True)
    normal, new, labels = x[:1000][digit[:1000] != 3], x[1000:], (digit[1000:] == 3).astype(int)
    result = detect_anomalies(normal, (new, labels))
    aucs = {ranking.name: ranking.auc for ranking in result.rankings}
    assert list(aucs) == ["MemAAE", "Isolation Forest", "One-class SVM", "LOF", "kNN"]
    peers = []
    for scaler in (StandardScaler().fit(normal), MinMaxScaler().fit(normal)):
        distances = NearestNeighbors().fit(scaler.transform(normal)).kneighbors(scaler.transform(new))[0]
        peers.append(roc_auc_score(labels, distances[:, -1]))
    assert aucs["kNN"] == pytest.approx(max(peers), abs=0.005)
    assert result.auc == aucs["MemAAE"] >= min(peers)


def test_training_takes_it_past_nearest_neighbours_and_without_training_it_falls_short(monkeypatch):
    """Rows lie on a curved sheet, and the anomalies just off it."""
    random = np.random.default_rng(0)
    x = np.sin(random.uniform(-2, 2, (1200, 2)) @ random.normal(size=(2, 8)))
    x[1100:] += random.normal(0, 0.06, (100, 8))
    labels = np.repeat([0, 1], 100)
    trained = detect_anomalies(x[:1000], (x[1000:], labels))
    monkeypatch.setattr("core.anomaly.pieces.train", lambda *_: {})
    untrained = detect_anomalies(x[:1000], (x[1000:], labels), AnomalyConfig(baselines=False))
    assert trained.auc > trained.rankings[-1].auc and trained.auc > untrained.auc + 0.02


def test_fresh_normal_rows_are_flagged_at_the_rate_asked_for(fitted, parcels):
    error = (0.05 * 0.95 * (1 / 600 + 1 / 5000)) ** 0.5
    assert fitted.predict(parcels(5000, seed=2)).mean() == pytest.approx(0.05, abs=3 * error)


def test_an_explanation_names_the_column_and_its_expected_value(fitted, parcels):
    row = parcels(1).assign(weight=5.0, width=15.0, service="standard", price=45.0)
    (found,) = fitted.explain(row, [0])
    assert (found.causes[0].column, found.causes[0].actual) == ("price", "45")
    assert float(found.causes[0].expected) == pytest.approx(10, abs=1)
    assert len(found.slots) == 3 and sum(cause.share for cause in found.causes) <= 1.001


@pytest.mark.parametrize(
    ("column", "value", "expected"), [("service", "drone", "a value seen before"), ("depot", 8, "7")]
)
def test_an_unseen_category_or_a_changed_constant_is_flagged(fitted, parcels, column, value, expected):
    row = parcels(1).assign(weight=10.0, width=20.0, service="standard", price=20.0)
    changed = row.assign(**{column: value})
    assert (fitted.predict(row)[0], fitted.predict(changed)[0]) == (0, 1)
    assert fitted.explain(changed, 0)[0].reason == f"{column} is {value}, expected {expected}"


def test_missing_cells_raise_no_false_alarms_where_normal_rows_have_them(fitted, parcels, faulty):
    def with_gaps(table):
        return table.mask(np.random.default_rng(0).random(table.shape) < 0.1)

    gappy = AnomalyDetector(QUICK).fit(with_gaps(parcels(1000)))
    assert gappy.predict(with_gaps(parcels(1000, seed=3))).mean() < 0.08
    assert np.isfinite(fitted.decision_function(parcels(5).assign(price=np.nan, service=None))).all()
    assert roc_auc_score(faulty.label, gappy.decision_function(faulty)) > 0.95


def test_a_wild_value_is_flagged_without_overflow(fitted, parcels):
    scores = fitted.decision_function(parcels(2).assign(price=[1e300, -1e30]))
    assert np.isfinite(scores).all() and (scores > fitted.threshold_).all()


def test_columns_are_matched_by_name(fitted, faulty):
    shuffled = faulty[faulty.columns[::-1]].rename(columns={"price": "Price"}).assign(extra=1.5)
    np.testing.assert_allclose(fitted.decision_function(shuffled), fitted.decision_function(faulty), rtol=1e-5)
    with pytest.raises(InputError, match="trained on: price"):
        fitted.decision_function(faulty.drop(columns="price"))


def test_a_score_does_not_depend_on_the_other_rows(fitted, faulty):
    np.testing.assert_allclose(fitted.decision_function(faulty[:3]), fitted.decision_function(faulty)[:3], rtol=0.02)


def test_units_do_not_matter(parcels, faulty):
    def rescaled(table):
        return table.assign(price=table.price * 1e6 + 1e12, weight=table.weight / 1e6)

    usual = detect_anomalies(parcels(500), faulty, QUICK)
    np.testing.assert_allclose(
        detect_anomalies(rescaled(parcels(500)), rescaled(faulty), QUICK).scores, usual.scores, 0.1
    )


def test_later_dates_are_normal_and_an_odd_hour_is_not(parcels):
    def timed(table, start, hours):
        days = pd.to_timedelta(np.arange(len(table)) % 30, "D")
        return table.assign(sent=pd.Timestamp(start) + days + pd.to_timedelta(hours, "h"))

    random = np.random.default_rng(0)
    new = timed(parcels(200, seed=1), "2031-01-01", np.r_[3, random.uniform(9, 17, 199)])
    result = detect_anomalies(timed(parcels(1000), "2024-01-01", random.uniform(9, 17, 1000)), new, QUICK)
    assert len(result.flagged) < 25
    assert (result.explanations[0].position, result.explanations[0].causes[0].actual) == (0, "03:00")


def test_in_a_mixed_file_no_row_is_scored_by_a_model_that_saw_it(faulty):
    folds, _ = cross_fit(load_table(faulty), QUICK, {})
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(range(300))
    assert not any(np.intersect1d(fold.known, fold.scored).size for fold in folds)


def test_labels_change_neither_scores_nor_threshold(faulty):
    labelled = detect_anomalies(
        faulty.rename(columns={"label": "bad"}), config=QUICK, data_options=DataOptions(label="bad")
    )
    unlabelled = detect_anomalies(faulty.drop(columns="label"), config=QUICK)
    assert np.array_equal(labelled.scores, unlabelled.scores) and labelled.threshold == unlabelled.threshold
    assert labelled.auc > 0.85 and unlabelled.auc is None


@pytest.mark.parametrize("names", [(0, 1), (False, True), ("no", "yes"), ("OK", "bent"), (1, -1), ("pass", "fail")])
def test_labels_are_read_as_people_write_them(parcels, faulty, names):
    renamed = faulty.assign(verdict=[names[label] for label in faulty.label]).drop(columns="label")
    result = detect_anomalies(parcels(100), renamed, QUICK, data_options=DataOptions(label="verdict"))
    assert result.labels.tolist() == faulty.label.tolist()


def test_many_classes_need_to_be_told_which_is_normal(faulty):
    classes = faulty.assign(label=np.arange(300) % 3)
    unused = detect_anomalies(classes, config=QUICK)
    assert unused.labels is None and any("--normal" in note for note in unused.notes)
    told = detect_anomalies(
        classes, classes.assign(weight=classes.weight + 1e-3), QUICK.model_copy(update={"normal": ("2",)})
    )
    assert told.labels[:3].tolist() == [1, 1, 0] and "Training left out 200 rows labelled as abnormal." in told.notes


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(("memory", "adversarial"), [(True, True), (True, False), (False, True), (False, False)])
def test_every_variant_runs(parcels, faulty, preset, memory, adversarial):
    config = QUICK.model_copy(update={"preset": preset, "memory": memory, "adversarial": adversarial})
    result = detect_anomalies(parcels(100), faulty, config)
    assert np.isfinite(result.scores).all() and result.scores.std() > 0
    assert (bool(result.explanations[0].slots), "Discriminator" in result.curves) == (memory, adversarial)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"only": [*np.linspace(0, 1, 59), 9]}),
        pd.DataFrame({"a": ["x", "y"] * 29 + ["x", "z"], "b": ["p", "q"] * 30}),
        pd.DataFrame({"a": [*np.linspace(0, 1, 9), 50], "b": np.linspace(0, 1, 10)}),
        pd.DataFrame(np.r_[np.random.default_rng(0).normal(size=(29, 200)), np.full((1, 200), 5.5)]),
    ],
    ids=["one column", "categories", "ten rows", "wide"],
)
def test_awkward_tables_still_put_the_odd_row_first(table):
    result = detect_anomalies(table, config=QUICK)
    assert result.explanations[0].position == len(table) - 1 and len(table) - 1 in result.flagged


def test_bad_input_gets_a_message(parcels, bars):
    for arguments, options, message in [
        ((parcels(5),), {}, "at least 10"),
        ((parcels(50)[["depot"]],), {}, "nothing can be learnt"),
        ((np.eye(20, 3), np.eye(20, 4)), {}, "has 4 columns, but the training data had 3"),
        ((parcels(50).assign(label=1), parcels(5)), {}, "labelled as abnormal"),
        ((parcels(50), bars(5)), {}, "is a table, but data holds images"),
        ((parcels(50), parcels(5)), {"data_options": DataOptions(label="absent")}, "no column named absent"),
        ((parcels(50), None, AnomalyConfig(normal=("ok",))), {}, "--normal needs labels"),
    ]:
        with pytest.raises(InputError, match=message):
            detect_anomalies(*arguments, **options)


def test_a_seed_repeats_a_run_and_the_callers_generator_is_left_alone(faulty):
    before = torch.get_rng_state()
    first, again, other = (detect_anomalies(faulty, config=QUICK.model_copy(update={"seed": s})) for s in (1, 1, 2))
    assert np.array_equal(first.scores, again.scores) and not np.array_equal(first.scores, other.scores)
    assert torch.equal(before, torch.get_rng_state())


def test_it_follows_scikit_learns_conventions():
    x = np.random.default_rng(0).normal(size=(200, 3))
    with pytest.raises(NotFittedError):
        AnomalyDetector().decision_function(x)
    pipeline = clone(make_pipeline(StandardScaler(), AnomalyDetector(QUICK, mixed=True))).fit(x)
    assert pipeline.predict([[0, 0, 0], [9, 9, 9]]).tolist() == [0, 1]
    assert np.array_equal(pipeline[-1].labels_, pipeline[-1].decision_scores_ > pipeline[-1].threshold_)


def test_it_passes_scikit_learns_own_checks():
    own_words = "It refuses this too, in its own words."
    expected = {
        "check_complex_data": own_words,
        "check_estimators_empty_data_messages": own_words,
        "check_fit2d_1sample": own_words,
        "check_fit2d_predict1d": own_words,
        "check_fit1d": "A list of numbers is read as one column.",
    }
    outcomes = check_estimator(AnomalyDetector(AnomalyConfig(steps=1)), expected_failed_checks=expected, on_skip=None)
    assert {outcome["check_name"] for outcome in outcomes if outcome["status"] == "xfail"} == set(expected)


def test_contamination_flags_that_share_as_in_pyod(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 3))
    x[:4] += 20 * np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [-1, 0, 0]])
    detector = AnomalyDetector(QUICK, contamination=0.1)
    labels = detector.fit_predict(x)
    assert labels.sum() == 20 and labels[:4].all()
    detector.save(tmp_path / "a.detector")
    assert AnomalyDetector.load(tmp_path / "a.detector").threshold_ == detector.threshold_
    with pytest.raises(InputError, match="contamination"):
        AnomalyDetector(contamination=10).fit(x)


def test_arrays_of_numbers_and_text_score_as_their_data_frame_does(parcels):
    table = parcels(100)
    as_array, as_frame = (AnomalyDetector(QUICK).fit(x).decision_scores_ for x in (table.to_numpy(), table))
    np.testing.assert_allclose(as_array, as_frame, rtol=1e-4)


def test_a_result_with_a_sweep_reopens(parcels, faulty, tmp_path):
    result = detect_anomalies(parcels(500), faulty, QUICK.model_copy(update={"sweep": True}))
    result.save(tmp_path / "result.json")
    reopened = AnomalyResult.load(tmp_path / "result.json")
    assert reopened.sweep == result.sweep and list(result.sweep) == [4, 16, 64, 256, 1024]
    assert reopened.details() == result.details()


def test_the_export_keeps_the_users_cells_and_disarms_formulas(faulty, tmp_path):
    table = faulty.assign(
        **{"=note": ["=1+1", 'two\n"lines"', "-5", *[f"a b {n}" for n in range(297)]], "code": "00123"}
    )
    table.to_csv(tmp_path / "in.csv", index=False)
    result = detect_anomalies(tmp_path / "in.csv", config=QUICK, output=tmp_path / "out")
    scored = pd.read_csv(tmp_path / "out/scored.csv", dtype={"code": str})
    assert scored["'=note"][:3].tolist() == ["'=1+1", 'two\n"lines"', "-5"] and scored.code[0] == "00123"
    assert scored.price.equals(faulty.price) and np.allclose(scored.anomaly_score, result.scores)
    assert np.flatnonzero(scored.anomaly_flag).tolist() == result.flagged.tolist()
    assert scored.anomaly_reason[result.flagged].notna().all()
    some = pd.read_csv(io.BytesIO(reflagged(tmp_path / "out/scored.csv", np.arange(300) == 1, flagged_only=True)))
    assert (some["'=note"].tolist(), some.anomaly_flag.tolist()) == (['two\n"lines"'], [1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cpu_and_gpu_agree(parcels, faulty):
    cpu, gpu = (detect_anomalies(parcels(1000), faulty, AnomalyConfig(device=device)) for device in ("cpu", "cuda"))
    assert gpu.auc == pytest.approx(cpu.auc, abs=0.01)
    assert np.corrcoef(np.log(cpu.scores), np.log(gpu.scores))[0, 1] > 0.95
