"""What a check finds in sets whose faults are known."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image, load_wine

from core import CheckConfig, DataOptions, InputError, check_data, load_data
from core.checks.needs import TO_CHECK
from core.checks.off_topic import off_topic
from core.data.summary import summarise
from core.data.together import Input
from tests.support.command import as_json

PLAIN = CheckConfig(features="plain")


def problems(result):
    return {item["name"]: item["problems"] for item in result.summary()["items"] if item["problems"]}


def test_each_fault_is_named_and_nothing_else(untidy, capsys):
    folder, expected = untidy
    printed = as_json(capsys, "check", folder, "--features", "plain")
    items = {item["name"]: item for item in printed["items"]}
    assert list(items) == sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
    assert {name: item["problems"] for name, item in items.items() if item["problems"]} == expected
    assert items["val/red things/green.png"]["suggested"] == "-green"
    assert {name: item["copy_of"] for name, item in items.items() if item["copy_of"]} == {
        "train/red things/0 small.jpg": "train/red things/0.png",
        "test/red things/again.png": "train/red things/1.png",
        "train/-green/twin.png": "train/red things/2.png",
    }
    counts = {"wrong_listed": 2, "duplicates": 3, "conflicting": 2, "leaked": 1, "held_out": 20, "junk": 5}
    assert counts.items() <= printed["counts"].items()


def test_clean_sets_come_out_clean(tidy):
    for source in tidy, load_data("sample:fashion-mnist", limit=400), load_wine(return_X_y=True):
        result = check_data(source, PLAIN)
        assert problems(result) == {}
        assert result.finding.startswith("Nothing was found wrong")
        assert len(result.ranking()) == 12


def test_labels_that_nothing_predicts_are_not_blamed():
    random = np.random.default_rng(0)
    result = check_data((random.normal(size=(200, 4)), random.integers(0, 2, 200)))
    assert problems(result) == {}
    assert "hard to tell apart" in result.finding


def test_a_set_that_is_dark_throughout_is_not_junk():
    clothes = load_data("sample:fashion-mnist", limit=100)
    assert check_data((clothes.x // 5, clothes.y)).counts.junk == 0


def test_without_a_network_the_finding_says_so_first(untidy, offline):
    folder, expected = untidy
    result = check_data(folder)
    assert result.finding.startswith("The pretrained network could not be downloaded")
    assert problems(result) == expected
    with pytest.raises(InputError, match="could not be downloaded"):
        check_data(folder, CheckConfig(features="pretrained"))


def test_a_stranger_is_found_and_a_second_check_needs_no_pytorch(tmp_path, pretrained):
    flower, temple = (Image.fromarray(load_sample_image(name)) for name in ("flower.jpg", "china.jpg"))
    for number, (left, top) in enumerate(np.random.default_rng(0).integers((120, 40), (240, 140), (22, 2)).tolist()):
        flower.crop((left, top, left + 270, top + 270)).rotate(90 * number).save(tmp_path / f"{number}.jpg")
    temple.save(tmp_path / "temple.jpg")
    result = check_data(tmp_path, CheckConfig(side=84))
    assert np.array(result.names)[result.problems["off-topic"]].tolist() == ["temple.jpg"]
    script = (
        f"import sys, core; result = core.check_data({str(tmp_path)!r}, core.CheckConfig(side=84))\n"
        "print(result.counts.off_topic, sorted({'torch', 'sklearn', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 []\n"


def test_a_small_class_is_not_off_topic_but_a_few_strangers_are():
    random = np.random.default_rng(0)
    topics = np.repeat([0, 1, 2, 3], [100, 100, 8, 3])
    features = np.eye(64)[topics] + random.normal(0, 0.08, (len(topics), 64))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    assert np.array_equal(off_topic(features, topics % 3, 0, features.__getitem__), topics == 3)
    closer = np.where(topics[:, None] == 3, features[0], features)
    assert not off_topic(features, topics % 3, 0, closer.__getitem__).any()


def test_strangers_that_resemble_each_other_are_off_topic_if_they_lie_in_all_classes():
    random = np.random.default_rng(0)
    topics = np.repeat([0, 1, 2, 3], [130, 130, 130, 15])
    features = np.eye(64)[topics] + random.normal(0, 0.05, (len(topics), 64))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    scattered = np.where(topics == 3, np.arange(len(topics)) % 3, topics)
    assert np.array_equal(off_topic(features, scattered, 0, features.__getitem__), topics == 3)
    assert not off_topic(features, topics % 3, 0, features.__getitem__).any()


@pytest.mark.parametrize("count", [1, 2, 9])
def test_tiny_and_unlabelled_sets(count):
    clothes = load_data("sample:fashion-mnist", limit=count)
    for source in clothes.x, clothes:
        result = check_data(source)
        assert [item["chance_wrong"] for item in result.summary()["items"]] == [None] * count
        assert "No labels were checked" in result.finding
    assert check_data(np.concatenate([clothes.x, clothes.x[:1]])).counts.duplicates == 1


def test_a_rare_class_is_named_and_its_labels_are_left_alone():
    clothes = load_data("sample:fashion-mnist", limit=400)
    rare = np.flatnonzero(clothes.y == 0)
    result = check_data(clothes.take(np.setdiff1d(np.arange(400), rare[2:])))
    assert result.rare_classes == ["T-shirt"]
    assert problems(result) == {}


def test_exposures_that_the_user_grouped_are_no_duplicates():
    clothes = load_data("sample:fashion-mnist", limit=60)
    shots = {"x": np.concatenate([clothes.x, (clothes.x * 0.9).astype(np.uint8)])}
    assert check_data(shots).counts.duplicates == 60
    assert check_data(shots | {"groups": np.tile(np.arange(60), 2)}).counts.duplicates == 0


def test_a_table_with_categories_and_gaps(tmp_path):
    random = np.random.default_rng(0)
    town, size = random.choice(["Oslo", "Rome"], 150), random.normal(50, 10, 150).round(3)
    table = pd.DataFrame({"town": town, "size": size, "age": random.random(150)})
    table["kind"] = np.where(town == "Oslo", "north", "south")
    table.loc[3, "kind"] = {"north": "south", "south": "north"}[table.kind[3]]
    table.loc[5, "size"] = table.loc[7, "kind"] = None
    pd.concat([table, table.iloc[[10]]]).to_csv(tmp_path / "rows.csv", index=False)
    result = check_data(tmp_path / "rows.csv", data_options=DataOptions(label="kind"))
    assert problems(result) == {"row 5": ["wrong-label"], "row 12": ["duplicate"], "row 152": ["duplicate"]}
    assert result.cells[3]["town"] == town[3]
    assert result.item(7)["chance_wrong"] is None
    assert "--label" in " ".join(check_data(tmp_path / "rows.csv").notes)


def test_large_files_are_decoded_once(tmp_path, monkeypatch):
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(0, 256, (300, 400, 3), np.uint8)
        Image.fromarray(noise).save(tmp_path / f"{seed}.png")
    first = check_data(tmp_path, PLAIN)
    monkeypatch.setattr("core.data.images.pixels.decode", None)
    assert check_data(tmp_path, PLAIN).fingerprints == first.fingerprints


def test_the_preview_reads_damaged_files_as_the_run_does_and_other_analyses_refuse_them(untidy, capsys):
    printed = as_json(capsys, "data", untidy[0], "--analysis", "check")
    assert any("Could not be read" in note and "cut.png" in note for note in printed["notes"])
    (untidy[0] / "test/-green/0.png").write_bytes(b"")
    assert summarise([Input(untidy[0])], TO_CHECK, quick=True)[0].shape == (3, 72, 96)
    with pytest.raises(InputError, match="cannot be read as an image"):
        load_data(untidy[0])
