import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.base.errors import InputError
from core.ownership.answers import read_answers
from core.ownership.api import infer_ownership
from core.ownership.config import OwnershipConfig
from core.ownership.headings import class_columns
from core.ownership.pool import pool_sets
from core.ownership.replies import as_labels
from tests.ownership.conftest import nearest_neighbour


def exported(folder):
    with zipfile.ZipFile(folder / "queries.zip") as archive:
        table = pd.read_csv(io.BytesIO(archive.read("queries.csv")), index_col="id")
        assert pd.read_csv(io.BytesIO(archive.read("answers.csv"))).id.tolist() == table.index.tolist()
        assert np.array_equal(np.load(io.BytesIO(archive.read("queries.npz")))["x"], table.to_numpy(np.float32))
    return table


@pytest.fixture(scope="module")
def queries(infer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    infer((), export_queries=True, output=folder)
    return exported(folder)


def saved(folder, index, **tables):
    """A file of answers for each dict of columns."""
    for name, columns in tables.items():
        pd.DataFrame(columns, index).to_csv(folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def p_values(result):
    return [one.evidence["calibrated"].raw_p_value for one in result.suspects]


@pytest.mark.parametrize(
    ("answers", "classes", "numbers"),
    [
        ([-1, 1, 1], ("-1", "1"), [0, 1, 1]),
        (["2", "10"], ("1", "10", "2"), [2, 1]),
        (["2.0", "0"], "abc", [2, 0]),
        ([1, 3, 2], "abc", [0, 2, 1]),
        ([-1, 1], "ab", [0, 1]),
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
    shares.set_axis([0, 1, 2], axis=1).to_csv(tmp_path / "bare.csv")
    (tmp_path / "titled.csv").write_text(f"Answers of 3 May\n\n{numbers.to_csv()}")
    files = [
        tmp_path / name for name in ("bare.csv", "titled.csv", "named.csv", "percent.csv", "names.csv", "numbers.xlsx")
    ]
    result = infer([rival, lambda x: rival(x).argmax(1), *files])
    direct, labelled, *imported = (one.evidence["calibrated"].raw_p_value for one in result.suspects)
    assert imported == pytest.approx([direct, labelled, direct, direct, labelled, labelled], rel=0.02)
    assert {one.queries for one in result.suspects} == {len(queries)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.iloc[1:], "lacks or repeats"),
        (lambda table: pd.concat([table, table.iloc[:1]]), "lacks or repeats"),
        (lambda table: table.assign(id="q" + table.id), "not from these sets"),
        (lambda table: table.assign(label=table.label.mask(table.index == 3, "")), "1 queries unanswered: row 5"),
        (lambda table: table.assign(label=""), "needs a filled column"),
        (lambda table: table.rename(columns={"id": "key"}), "no column named id"),
    ],
)
def test_chosen_or_missing_answers_are_refused(queries, private, public, tmp_path, change, cause):
    change(pd.DataFrame({"id": queries.index, "label": "low"})).to_csv(tmp_path / "answers.csv", index=False)
    with pytest.raises(InputError, match=cause):
        read_answers(tmp_path / "answers.csv", pool_sets(private, public, OwnershipConfig()))


@given(st.permutations(["cat", "big cat", "Dog-2"]), st.sampled_from(["{}", "p_{}", "P({})", "{} score", "prob.{}"]))
def test_columns_are_found_by_name_in_any_order(order, form):
    headings = ["confidence", *(form.format(name.upper()) for name in order)]
    assert class_columns(headings, ["cat", "big cat", "Dog-2"]) == [
        form.format(name) for name in ("CAT", "BIG CAT", "DOG-2")
    ]


@pytest.mark.parametrize("names", [("fraud", "not fraud"), ("1", "2")])
def test_a_lone_column_of_probabilities_is_read_the_right_way(private, public, tmp_path, names):
    sets = [replace(data, y=(data.y > 0).astype(np.int64), class_names=names) for data in (private, public)]
    infer_ownership((), *sets, export_queries=True, output=tmp_path)
    asked = exported(tmp_path)
    first, second = nearest_neighbour(sets[0], 3)(asked.to_numpy(np.float32)).T
    files = saved(
        tmp_path,
        asked.index,
        both={names[0]: first, names[1]: second},
        first={f"p_{names[0]}": first},
        second={f"p_{names[1]}": 100 * second},
        unnamed={"score": first},
    )
    result = infer_ownership(files, *sets)
    assert {one.verdict for one in result.suspects} == {"used"}
    assert np.log(p_values(result)) == pytest.approx(np.log(p_values(result)[0]), rel=0.01)
    assert [note.split(":")[0] for note in result.notes if "another order" in note] == ["unnamed"]


def test_answers_are_matched_to_the_classes_however_they_count(infer, queries, thief, tmp_path):
    shares = thief(queries.to_numpy(np.float32))
    labels = shares.argmax(1)
    tables = {"plain": {"label": labels}, "from_one": {"label": labels + 1}, "turned": {"label": (labels + 1) % 3}}
    result = infer(saved(tmp_path, queries.index, **tables, shares={f"p{n + 1}": shares[:, n] for n in range(3)}))
    assert len(set(p_values(result)[:3])) == 1
    assert [(one.verdict, one.warning) for one in result.suspects] == [("used", "")] * 4


def test_answers_that_make_no_sense_are_never_called_inconclusive(infer, queries, rival, tmp_path):
    labels = rival(queries.to_numpy(np.float32)).argmax(1).astype(str)
    places = np.arange(len(labels))
    files = saved(
        tmp_path,
        queries.index,
        gaps={"label": np.where(places % 3, labels, "#N/A")},
        constant={"label": "low"},
        shuffled={"label": np.random.default_rng(0).permutation(labels)},
        slip={"label": np.where(places == 7, "?", labels)},
    )
    result = infer(files)
    gaps, constant, shuffled, slip = result.suspects
    assert [one.verdict for one in result.suspects] == ["withheld"] * 3 + ["inconclusive"]
    assert gaps.warning.startswith("200 of its 600 answers were not understood and left out (row 2")
    assert "same answer" in constant.warning and "guesses" in shuffled.warning and not slip.warning
    assert result.finding.startswith("“gaps”: 200 of") and any("(row 9" in note for note in result.notes)
