"""What the methods answer for files that are each easy to misread."""

import numpy as np
import pandas as pd
import pytest

import core
from core import AnomalyConfig, AnomalyDetector, AugmentConfig, DataOptions, InputError
from core.anomaly.needs import needs_of
from core.augmentation.preparation import prepare, read
from core.data.summary import summarise
from core.data.together import Input
from core.ownership.inputs import find_seal, read_sets
from core.ownership.replies import as_labels, as_logits
from tests.support.command import as_json, netassay
from tests.support.files import class_folders, noise, normals, save_csv, save_image, save_workbook

QUICK = AnomalyConfig(steps=5, baselines=False)
TINY = AugmentConfig(arms=("none",), repeats=1, epochs=1, width=4)


def shipments(count, seed=0):
    towns = np.random.default_rng(seed).choice(["Paris", "Oslo", "Rome"], count)
    return pd.DataFrame({"town": towns, "weight": [f"{kg} kg" for kg in normals(count, seed)], "b": normals(count, 9)})


def test_a_saved_detector_knows_its_spellings_and_units(tmp_path):
    AnomalyDetector(QUICK).fit(shipments(200)).save(tmp_path / "a.detector")
    detector, new = AnomalyDetector.load(tmp_path / "a.detector"), shipments(50, 1)
    shouted = new.assign(town=new.town.str.upper()).rename(columns=str.upper)
    assert np.array_equal(detector.decision_function(shouted), detector.decision_function(new))
    assert detector.predict(new.assign(weight=new.weight.str.replace("kg", "mg"))).all()


def test_two_sheets_of_one_workbook(tmp_path, capsys):
    book = save_workbook(tmp_path / "book.xlsx", Normal=shipments(60), New=shipments(20, 1))
    command = ["anomaly", book, "--test", book, "--steps", 2]
    status, _, message = netassay(capsys, *command, "--sheet", "New")
    assert status == 2 and "--test-sheet" in message
    printed = as_json(capsys, *command, "--sheet", "Normal", "--test-sheet", "New", "--output", tmp_path)
    assert len(printed["scores"]) == 20
    assert as_json(capsys, "anomaly", book, "--detector", tmp_path / "anomaly.detector")["scores"] == printed["scores"]


def test_an_ordinary_class_is_a_feature_and_a_telling_one_is_the_label():
    seats = shipments(60).assign(**{"class": ["Economy"] * 50 + ["Business"] * 10})
    for source in seats, core.load_table(seats):
        assert core.detect_anomalies(source, config=QUICK).labels is None
    assert core.detect_anomalies(seats, config=QUICK.model_copy(update={"normal": ("economy",)})).labels.sum() == 10
    frauds = seats.assign(**{"class": [0] * 55 + [1] * 5})
    assert core.detect_anomalies(frauds, config=QUICK).labels.sum() == 5
    assert core.detect_anomalies(frauds, config=QUICK, data_options=DataOptions(label="none")).labels is None


def test_a_scored_file_scores_as_it_did(tmp_path):
    first = core.detect_anomalies(shipments(60), config=QUICK, output=tmp_path)
    assert np.array_equal(core.detect_anomalies(tmp_path / "scored.csv", config=QUICK).scores, first.scores)


@pytest.mark.parametrize("spelling", ["{}", "2024-03-05T{}:00+09:00"])
def test_an_odd_hour_is_found_and_told_on_its_own_clock(spelling):
    random = np.random.default_rng(0)
    times = [spelling.format(f"{random.integers(9, 17):02}:{random.integers(60):02}") for _ in range(200)]
    times = [time.replace("03-05", f"03-{1 + day % 28:02}") for day, time in enumerate(times)]
    log = pd.DataFrame({"when": [*times, spelling.format("03:10")], "amount": [*normals(200), 50]})
    worst = core.detect_anomalies(log, config=QUICK).explanations[0]
    assert (worst.position, worst.causes[0].actual) == (200, "03:10")


def test_repeated_training_rows_leave_the_false_alarm_rate_alone():
    random = np.random.default_rng(0)
    result = core.detect_anomalies(
        np.repeat(random.normal(size=(200, 10)), 3, 0), random.normal(size=(1000, 10)), QUICK
    )
    assert len(result.flagged) < 120


def test_the_preview_shows_what_the_run_uses(tmp_path, tiny_encoder):
    for seed in range(12):
        save_image(tmp_path / f"photos/{seed}.png", noise(seed, (161, 156)))
    for change, size in [({"pretrained": False}, "62 × 64"), ({"encoder": tiny_encoder}, "156 × 161")]:
        config = QUICK.model_copy(update=change)
        (summary,) = summarise([Input(tmp_path / "photos")], needs_of(config), quick=True)
        assert f"{size} pixels" in summary.sentence
        assert core.detect_anomalies(tmp_path / "photos", config=config).reading.image_shape == summary.shape
    days = save_csv(tmp_path / "a.csv", day=pd.date_range("2024-01-01", periods=30), a=normals(30))
    (summary,) = summarise([Input(days)], needs_of(), quick=True)
    assert "with 1 feature" in summary.sentence
    assert (summary.rows[0]["kind"], summary.rows[0]["read as"]) == ("ignored", "dates without a time of day")


def test_copies_never_straddle_the_test_set():
    x = np.stack([noise(seed) for seed in range(30)] * 4)
    experiment = prepare(*read(Input((x, np.tile(np.arange(30) % 2, 4))), None, TINY), TINY)
    assert not set(experiment.training % 30) & set(experiment.testing % 30)


def test_copies_across_the_users_parts_are_named_and_not_tested(tmp_path):
    class_folders(tmp_path / "train", ["good", "odd"], 13)
    class_folders(tmp_path / "test", ["good", "odd"], 2, first_seed=12)
    result = core.compare_augmentations(tmp_path, config=TINY)
    assert any("test/good/p0.png, test/odd/p0.png" in note for note in result.notes)
    assert any("tested on 2 separate images" in note for note in result.notes)
    found = core.detect_anomalies(tmp_path, config=QUICK)
    assert found.labels.tolist() == [-1, 0, 1, 1] and any("test/good/p0.png" in note for note in found.notes)
    with pytest.raises(InputError, match="Every test image"):
        core.compare_augmentations(tmp_path / "train", tmp_path / "train", TINY)


def test_a_student_reads_later_files_as_it_was_trained(tmp_path):
    for seed in range(30):
        save_image(tmp_path / f"frames/{2019 + seed % 2}/{seed}.tif", noise(seed).astype(np.uint16) * 16)
    core.compare_augmentations(tmp_path / "frames", config=TINY, output=tmp_path)
    dim = save_image(tmp_path / "dim.tif", np.full((16, 16), 819, np.uint16))
    for ending in "safetensors", "onnx":
        model, data = core.load_pair(tmp_path / f"student.{ending}", dim)
        assert (model.class_names, data.x.max()) == (("2019", "2020"), pytest.approx(0.2))


def seal_state(private, public, seal=None):
    return read_sets([Input(private), Input(public)], find_seal(seal, private))[1].state


def test_a_seal_brings_its_reading(tmp_path, capsys):
    whole = pd.DataFrame({"a": normals(80), "k": np.arange(80), "cost": [f"1.{n:03}" for n in range(80)]})
    whole.assign(kind=["=x", "Y y"] * 40).to_csv(tmp_path / "all.csv", index=False)
    as_json(capsys, "split", tmp_path / "all.csv", "--label", "kind", "--decimal", "comma", "-o", tmp_path)
    assert seal_state(tmp_path / "private.csv", tmp_path / "public.csv") == "matches"


def test_photographs_sorted_by_their_sides_match_the_seal(tmp_path, capsys):
    for seed in range(44):
        save_image(tmp_path / f"all/{'ab'[seed % 2]}/{seed}.jpg", noise(seed, (20 + seed, 70 - seed, 3)))
    as_json(capsys, "split", tmp_path / "all", "-o", tmp_path)
    for file, side in pd.read_csv(tmp_path / "sides.csv").to_numpy():
        (tmp_path / side / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "all" / file).rename(tmp_path / side / file)
    assert seal_state(tmp_path / "private", tmp_path / "public") == "matches"


def test_answers_follow_classes_that_are_named_by_numbers():
    assert as_labels(np.array([3, 7, 5]), ("3", "7"), "it").tolist() == [0, 1, -1]
    assert as_labels(np.array([1, 2, 3]), ("1", "2", "3"), "it").tolist() == [0, 1, 2]
    assert as_labels(np.array([0, 1, 2]), ("1", "2", "3"), "it").tolist() == [0, 1, 2]
    assert as_logits(np.eye(10)[[7, 3]], ("3", "7"), "it").argmax(1).tolist() == [1, 0]
