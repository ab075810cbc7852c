import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from core.base.errors import InputError
from core.ownership.answers import as_labels, read_answers
from core.ownership.config import OwnershipConfig
from core.ownership.pool import pool_sets


@pytest.fixture(scope="module")
def queries(infer, tmp_path_factory):
    path = tmp_path_factory.mktemp("queries") / "queries.zip"
    infer((), export_queries=True, output=path.parent)
    with zipfile.ZipFile(path) as archive:
        table = pd.read_csv(io.BytesIO(archive.read("queries.csv")), index_col="id")
        assert pd.read_csv(io.BytesIO(archive.read("answers.csv"))).id.tolist() == table.index.tolist()
        assert np.array_equal(np.load(io.BytesIO(archive.read("queries.npz")))["x"], table.to_numpy(np.float32))
    return table


@pytest.mark.parametrize(
    ("answers", "classes", "numbers"),
    [
        ([-1, 1, 1], ("-1", "1"), [0, 1, 1]),
        (["2", "10"], ("1", "10", "2"), [2, 1]),
        (["2.0", "0"], "abc", [2, 0]),
        ([0.2, 0.9], "ab", [0, 1]),
        ([False, True], "ab", [0, 1]),
        ([" B", "zebra"], "abc", [1, -1]),
    ],
)
def test_labels_as_people_give_them(answers, classes, numbers):
    assert as_labels(np.array(answers), classes, "").tolist() == numbers


def test_the_export_hides_sides_and_labels(queries, private):
    assert list(queries.columns) == list(private.columns)
    is_private = np.isin(queries.a.to_numpy(np.float32), private.x[:, 0])
    assert abs(np.corrcoef(is_private, np.arange(len(queries)))[0, 1]) < 0.15


def test_imported_answers_give_the_verdict_of_direct_queries(infer, queries, rival, private, tmp_path):
    shares = pd.DataFrame(rival(queries.to_numpy(np.float32)), queries.index, private.class_names)
    numbers = pd.Series(shares.to_numpy().argmax(1), queries.index, name="label")
    shares.sample(frac=1, random_state=0).iloc[:, ::-1].assign(label="").to_csv(tmp_path / "named.csv")
    (100 * shares).set_axis(["p_0", "p_1", "p_2"], axis=1).to_csv(tmp_path / "percent.csv", sep=";", decimal=",")
    shares.idxmax(axis=1).str.upper().rename("Prediction").to_csv(tmp_path / "names.csv", encoding="utf-16")
    numbers.to_excel(tmp_path / "numbers.xlsx")
    files = [tmp_path / name for name in ("named.csv", "percent.csv", "names.csv", "numbers.xlsx")]
    result = infer([rival, lambda x: rival(x).argmax(1), *files])
    direct, labelled, *imported = (one.evidence["calibrated"].raw_p_value for one in result.suspects)
    assert imported == pytest.approx([direct, direct, labelled, labelled], rel=0.02)
    assert {one.queries for one in result.suspects} == {len(queries)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.iloc[1:], "lacks or repeats"),
        (lambda table: pd.concat([table, table.iloc[:1]]), "lacks or repeats"),
        (lambda table: table.assign(id="q" + table.id), "not from these sets"),
        (lambda table: table.assign(label=table.label.mask(table.index == 3, "")), "1 queries unanswered"),
        (lambda table: table.assign(label=""), "needs a filled column"),
        (lambda table: table.rename(columns={"id": "key"}), "no column named id"),
    ],
)
def test_chosen_or_missing_answers_are_refused(queries, private, public, tmp_path, change, cause):
    change(pd.DataFrame({"id": queries.index, "label": "low"})).to_csv(tmp_path / "answers.csv", index=False)
    with pytest.raises(InputError, match=cause):
        read_answers(tmp_path / "answers.csv", pool_sets(private, public, OwnershipConfig()))
