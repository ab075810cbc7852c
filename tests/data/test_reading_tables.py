"""A column is decided once, for all the tables of a run and for later ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import DataOptions, InputError, Reading, load_data, load_table
from core.data.needs import TO_COMPARE
from core.data.together import Input, read_datasets, read_items
from tests.support.files import normals, save_csv, save_workbook

HOUR = 3600


def later(first, second, **options):
    """The second column, read under the Reading of the first after that has been stored and opened again."""
    stored = load_table(pd.DataFrame({"c": first}), DataOptions(**options)).reading.model_dump_json()
    return load_table(pd.DataFrame({"c": second}), reading=Reading.model_validate_json(stored)).columns[0]


def column(cells, **options):
    return load_table(pd.DataFrame({"c": cells}), DataOptions(**options)).columns[0]


def texts(found):
    return [found.categories[code] if code >= 0 else None for code in found.values]


@pytest.mark.parametrize(
    ("known", "written"),
    [("Paris", "PARIS"), ("New York", "new_york."), ("NY", "ny"), ("Zürich", "ZU\u0308RICH"), ("True", "TRUE")],
)
def test_a_later_category_takes_the_settled_spelling(known, written):
    assert texts(later([known, "Oslo"] * 3, [written, "Rome"])) == [known, "Rome"]


def test_truths_are_the_same_however_a_program_writes_them():
    assert texts(later(["yes", "no"], [True, False])) == texts(later(["yes", "no"], [1, 0])) == ["yes", "no"]


@pytest.mark.parametrize("values", [("A+", "A-"), ("<50K", ">50K"), ("a", "A"), ("C", "C++"), ("1-2", "12", "x", "y")])
def test_names_that_differ_in_meaning_stay_apart(values):
    assert texts(later(values * 2, values)) == list(values)


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (["12 kg", "7 kg"], ["12 mg", "5 KG", "500g", "3"], [12e-6, 5, 0.5, 3]),
        (["12 cm", "7 cm"], ["1 m", "1 in"], [100, 2.54]),
        (["5 mW", "7 mW"], ["1 MW"], [1e9]),
        (["€3", "€4"], ["5 EUR"], [5]),
        (["50%", "7%"], [0.25, 0.5], [0.25, 0.5]),
    ],
)
def test_later_amounts_are_turned_into_the_settled_unit(first, second, values):
    assert later(first, second).values == pytest.approx(values)


@pytest.mark.parametrize(
    ("first", "second"),
    [(["12 kg", "7 kg"], ["12 km"]), (["€3", "€4"], ["$3"]), (["9 °C", "7 °C"], ["48 °F"]), (["5%", "7%"], [5, 7])],
)
def test_amounts_that_cannot_be_turned_are_refused(first, second):
    with pytest.raises(InputError, match="The column c "):
        later(first, second)


def test_units_within_one_column_and_in_a_row_under_the_header(tmp_path):
    assert column(["2 kg", "500 g", "3 kg"]).values.tolist() == [2, 0.5, 3]
    assert column(["12A", "14C", "12A", "3B"]).kind == "category"
    (tmp_path / "a.csv").write_text("mass,length\nkg,m\n1.5,2\n2.5,3\n")
    (tmp_path / "b.csv").write_text("mass,length\ng,m\n1500,2\n2500,3\n")
    assert load_data(tmp_path / "b.csv", reading=load_data(tmp_path / "a.csv").reading).x[:, 0].tolist() == [1.5, 2.5]


def test_sets_that_were_loaded_apart_are_brought_to_one_unit_and_order():
    first = load_data(pd.DataFrame({"mass": ["1 kg", "2 kg"], "size": [3, 4]}))
    second = load_data(pd.DataFrame({"extra": [0.5, 0.1], "Size": [5, 6], "mass": ["500 g", "250 g"]}))
    assert read_datasets([Input(first), Input(second)], TO_COMPARE)[1].x.tolist() == [[0.5, 5], [0.25, 6]]


def test_one_source_settles_what_another_leaves_open(tmp_path):
    (tmp_path / "open.csv").write_text("day;amount\n01/02/2024;1.234\n03/04/2024;2.500\n")
    (tmp_path / "plain.csv").write_text("day;amount\n13/02/2024;1.234,5\n")
    with pytest.raises(InputError, match="first"):
        load_table(tmp_path / "open.csv")
    together = read_items([Input(tmp_path / "open.csv"), Input(tmp_path / "plain.csv")])[0]
    afterwards = load_table(tmp_path / "open.csv", reading=load_table(tmp_path / "plain.csv").reading)
    for table in together, afterwards:
        assert table.columns[0].values[0] == pd.Timestamp("2024-02-01").timestamp()
        assert table.columns[1].values.tolist() == [1234, 2500]


def test_a_later_file_is_opened_as_the_first_was(tmp_path):
    small, large = pd.DataFrame({"a": [1.5, 2.5], "b": [3, 4]}), pd.DataFrame({"log": normals(9), "more": 1})
    book = save_workbook(tmp_path / "book.xlsx", Data=small, Log=large)
    assert len(load_table(book, reading=load_table(book, DataOptions(sheet="Data")).reading)) == 2
    for name, encoding in ("old.csv", "cp1251"), ("new.csv", "utf-8"):
        (tmp_path / name).write_text("town,n\nМосква,1.5\nМосква,2.5\n", encoding)
    reading = load_table(tmp_path / "old.csv", DataOptions(encoding="cp1251")).reading
    for name in "old.csv", "new.csv":
        assert load_table(tmp_path / name, reading=reading).columns[0].categories == ("Москва",)


@given(st.integers(0, 999), st.sampled_from(["No", "S.No", "k"]), st.sampled_from(["cut", "drawn", "shuffled"]))
def test_the_halves_of_a_numbered_table_gain_no_feature(seed, heading, way):
    random = np.random.default_rng(seed)
    whole = pd.DataFrame({heading: np.arange(1, 101), "a": normals(100, seed), "label": np.arange(100) % 2})
    order = np.arange(100) if way == "cut" else random.permutation(100)
    halves = [whole.iloc[part if way == "shuffled" else np.sort(part)] for part in np.split(order, 2)]
    assert [data.columns for data in read_datasets(list(map(Input, halves)), TO_COMPARE)] == [("a",)] * 2
    if heading != "k" or way == "drawn":
        assert [load_data(half).columns for half in halves] == [("a",)] * 2


@pytest.mark.parametrize("values", [np.arange(1950, 2000), np.arange(50) * 5, np.arange(50) // 2])
def test_years_steps_and_repeats_are_no_row_numbers(values):
    assert column(values).kind == "number"


@pytest.mark.parametrize(
    ("cells", "hours"),
    [(["14:11", "03:30"], [14 + 11 / 60, 3.5]), (["2:30 PM", "12:00:00 am"], [14.5, 0]), (["09:00+02:00"], [9])],
)
def test_times_of_day(cells, hours):
    found = column(cells)
    assert (found.kind, found.values / HOUR) == ("date", pytest.approx(hours))


def test_durations_are_numbers():
    found = column(["36:30:00", "1:15:00"])
    assert (found.kind, found.values.tolist()) == ("number", [36.5, 1.25])
    assert column(pd.to_timedelta(["36h30m", "75m"])).values.tolist() == [36.5, 1.25]


def test_a_column_that_is_said_to_hold_times_may_have_many_slips():
    assert column(["14:00", "late", "?", "soon"], date_columns=("c",)).values[0] == 14 * HOUR


@pytest.mark.parametrize("april", ["1949-04", "1949/4", "04/1949", "Apr 1949", "April 1949", "1949Q2", "1949年4月"])
def test_months_are_dates(april):
    found = column([april])
    assert (found.kind, found.values[0]) == ("date", pd.Timestamp("1949-04-01").timestamp())


def test_so_are_excels_months_and_pandas_periods():
    for cells in ["Apr-21"], pd.period_range("2021-04", periods=1, freq="M"):
        assert column(cells).values[0] == pd.Timestamp("2021-04-01").timestamp()


def test_times_stay_on_their_own_clock_and_others_are_moved_to_it():
    winter_and_summer = ["2024-01-05T09:00:00+01:00", "2024-01-06T09:00:00+01:00", "2024-07-05T09:00:00+02:00"]
    own = column(winter_and_summer)
    assert ((own.values % (24 * HOUR) / HOUR).tolist(), own.zone) == ([9, 9, 9], "")
    moved = later(winter_and_summer, ["2024-01-07T08:00:00Z", "2024-01-07 03:00:00-05:00"])
    assert ((moved.values % (24 * HOUR) / HOUR).tolist(), moved.zone) == ([9, 9], "UTC+01:00")
    typed = column(pd.to_datetime(["2024-01-05 09:00"]).tz_localize("Asia/Tokyo"))
    assert typed.values[0] % (24 * HOUR) == 9 * HOUR


def test_what_an_arff_file_declares_holds(tmp_path):
    (tmp_path / "a.arff").write_text(
        "@relation r\n@attribute amount real\n@attribute code {1,2}\n@attribute class {yes,NA,-,never}\n@data\n"
        "00202,1,-\n00043,2,NA\n00280,1,yes\n00001,1,?\n"
    )
    data = load_data(tmp_path / "a.arff")
    assert (data.x.tolist(), data.y.tolist()) == ([[202], [43], [280]], [2, 1, 0])
    assert data.class_names == ("yes", "NA", "-", "never")


def test_a_minus_beside_a_plus_is_a_class():
    assert texts(column(["+", "-", "?"])) == ["+", "-", None]
    assert texts(later(["+", "-"], ["-", "-"])) == ["-", "-"]
    assert texts(column(["red", "-", "blue"])) == ["red", None, "blue"]


def test_a_numeric_target_is_a_feature_and_a_label_can_be_declined():
    amounts = pd.DataFrame({"a": normals(60), "target": np.random.default_rng(0).integers(100, 900, 60)})
    assert load_table(amounts).kinds["target"] == "number"
    classes = amounts.assign(target=np.arange(60) % 3)
    assert load_table(classes).kinds["target"] == "label"
    assert load_table(classes, DataOptions(label="none")).kinds["target"] == "number"


def test_netassays_own_columns_are_not_read_back():
    scored = pd.DataFrame({"a": normals(9), "anomaly_score": normals(9, 1), "anomaly_flag_before": [0, 1, 0] * 3})
    assert [feature.name for feature in load_table(scored).features] == ["a"]


def test_three_tables_are_three_parts_and_the_unused_one_is_named(tmp_path):
    for count, name in enumerate(["train", "valid", "test"], 2):
        save_csv(tmp_path / f"{name}.csv", a=normals(count), b=normals(count, 1))
    train, test = read_items([Input(tmp_path, part="train"), Input(tmp_path, part="test")])
    assert (len(train), len(load_table(tmp_path, DataOptions(part="val"))), len(test)) == (2, 3, 4)
    assert "Its val part was left out." in train.notes


def test_a_table_keeps_the_rows_that_it_read(tmp_path):
    table = load_table(save_csv(tmp_path / "a.csv", a=[1.5, 2.5], b=["x", "y"]))
    save_csv(tmp_path / "a.csv", a=[9.5], b=["z"])
    assert table.rows().b.tolist() == ["x", "y"]


def test_a_reading_that_is_passed_on_holds_no_categories_but_the_labels():
    frame = pd.DataFrame({"patient": ["Ann", "Ann", "Bo"], "label": ["ill", "well", "ill"]})
    shared = load_table(frame).reading.for_sharing().model_dump_json()
    assert "Ann" not in shared and "well" in shared
