"""The corrected index stands for the corrected data, wherever it is saved."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import CheckConfig, DataOptions, InputError, check_data, load_data, load_table
from core.checks.exports import corrected_table
from core.data.corrections import INDEX_FILE, Origin, Row, write_index
from core.data.tables.numbering import Numbering
from tests.support.command import as_json

PLAIN = CheckConfig(features="plain")


def classes(source, part):
    data = load_data(source, part=part)
    return {name: data.class_names[number] for name, number in zip(data.names, data.y, strict=True)}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def index(untidy, tmp_path):
    before = contents(untidy[0])
    check_data(untidy[0], PLAIN, output=tmp_path / "elsewhere")
    assert contents(untidy[0]) == before
    return tmp_path / "elsewhere" / INDEX_FILE


def assert_corrected(source):
    assert classes(source, "val")["val/red things/green.png"] == "-green"
    assert [len(classes(source, part)) for part in ("train", "val", "test")] == [42, 10, 9]
    assert load_data(source).class_names == ("-green", "=blue <b>x", "red things")


def test_it_is_read_alone_in_the_folder_and_beside_moved_data(index, tidy, tmp_path):
    assert_corrected(index)
    shutil.copy(index, tidy)
    assert_corrected(tidy)
    moved = tidy.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="photos, which is no longer where it was checked"):
        load_data(index)
    (moved / INDEX_FILE).unlink()
    moved.rename(index.with_name("photos"))
    assert_corrected(index)


def test_it_is_read_when_uploaded_with_a_zip(index, tidy, tmp_path):
    shutil.make_archive(tmp_path / "upload" / "any name", "zip", tidy.parent, tidy.name)
    shutil.copy(index, tmp_path / "upload")
    assert_corrected(tmp_path / "upload")


def test_a_spreadsheet_may_sort_edit_and_save_it(index):
    rows = pd.read_csv(index).sort_values("class", ascending=False)
    rows.loc[rows.name == "val/red things/0.png", "class"] = "Red Things"
    rows.to_csv(index, sep=";", index=False, encoding="utf-16")
    assert_corrected(index)


def test_checking_it_again_finds_nothing_and_leads_to_the_same_files(index, capsys):
    printed = as_json(capsys, "check", index, "--features", "plain", "-o", index.parent, "--overwrite")
    assert printed["finding"].startswith("Nothing was found wrong in 61 images")
    assert_corrected(index)


def test_other_commands_read_it(capsys):
    files = as_json(capsys, "check", "sample:checks/untidy-fashion", "--part", "test")["files"]
    (path,) = [file for file in files if file.endswith(INDEX_FILE)]
    assert as_json(capsys, "data", path)["examples"] == 300
    assert as_json(capsys, "robustness", "sample:mlp", path, "--eps", "0.01", "--limit", 40)["clean_accuracy"] > 0.7


def test_arrays_keep_their_parts_and_numbers(tmp_path):
    clothes = load_data("sample:fashion-mnist", limit=300)
    x, y = clothes.x[np.r_[0, 0:300]], clothes.y[np.r_[0, 0:300]]
    trouser = 250 + np.argmax(y[250:] == 1)
    spoiled = np.where(np.arange(301) == trouser, 9, y)
    np.savez(tmp_path / "a.npz", x_train=x[:250], y_train=spoiled[:250], x_test=x[250:], y_test=spoiled[250:])
    check_data(tmp_path / "a.npz", output=tmp_path)
    train, test = (load_data(tmp_path / INDEX_FILE, part=part) for part in ("train", "test"))
    assert np.array_equal(train.x, x[1:250]) and np.array_equal(test.y, y[250:])
    assert check_data(tmp_path / INDEX_FILE).names[:2] == ["train image 1", "train image 3"]
    np.savez(tmp_path / "a.npz", x_train=x[::-1], y_train=y[::-1], x_test=x, y_test=y)
    with pytest.raises(InputError, match="is not what it was"):
        load_data(tmp_path / INDEX_FILE)


def test_tables_keep_their_parts_cells_and_label_column(tmp_path):
    random = np.random.default_rng(0)
    truth = random.choice(["low", "high"], 120)
    table = pd.DataFrame({"a": (random.normal(size=120) + 9 * (truth == "high")).round(4), "grade": truth})
    table["b"] = random.random(120).round(4)
    table.loc[110, "grade"] = {"low": "high", "high": "low"}[truth[110]]
    (tmp_path / "data").mkdir()
    for name, rows in ("train", table[:100]), ("test", table.iloc[np.r_[0, 100:120]]):
        rows.to_csv(tmp_path / f"data/{name}.csv", sep=";", decimal=",", index=False)
    result = check_data(tmp_path / "data", data_options=DataOptions(label="grade"), output=tmp_path)
    assert [result.names[place] for place in result.flagged()] == ["test row 13", "train row 2", "test row 2"]
    test = load_table(tmp_path / INDEX_FILE, part="test")
    assert (test.label.name, test.name_of(0), test.rows().grade.tolist()) == ("grade", "row 3", list(truth[100:]))
    (tmp_path / "fixed.csv").write_bytes(corrected_table(tmp_path / INDEX_FILE, "test"))
    assert load_table(tmp_path / "fixed.csv").columns[0].values.tolist() == table.a[100:].tolist()


def test_a_visitors_index_leads_only_to_that_visitors_uploads(tidy, home):
    def uploaded(visitor, source):
        path = home / "visitors" / visitor / "uploads/data/1" / INDEX_FILE
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(write_index(Origin(source=str(source)), [Row("val/-green/0.png", "a", "")]))
        return path

    own = shutil.copytree(tidy, home / "visitors/ann/uploads/data/2/photos")
    assert len(load_data(uploaded("ann", own))) == 1
    for source in tidy, own, home / "visitors/bob/uploads/../../ann/uploads/data/2/photos":
        with pytest.raises(InputError, match="no longer where it was checked"):
            load_data(uploaded("bob", source))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"name,", b"file,", "no column headed name"),
        (b",val,", b",spare,", "Write train, val or test"),
        (b'netassay-index {""source', b'NETASSAY INDEX {""SOURCE', "is damaged"),
        (b"source", b"sauce", "is damaged"),
        (b'{""', b'{""format"":9,""', "newer netassay"),
        (b"val/red things/green.png", b"val/red things/0.png", "again, with another class"),
    ],
)
def test_a_spoiled_index_is_explained(index, old, new, message):
    index.write_bytes(index.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_data(index)


@given(*[st.sets(st.integers(0, 12))] * 3)
def test_rows_keep_their_numbers_whatever_is_left_out(remarks, skipped, dropped):
    numbers = list(range(2, 62))
    for left_out in remarks, skipped, dropped:
        numbers = [number for place, number in enumerate(numbers) if place not in left_out]
    assert Numbering(2, remarks, skipped, dropped).of_all(np.arange(len(numbers))).tolist() == numbers
