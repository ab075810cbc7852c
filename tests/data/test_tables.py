"""A table gives the same values however it was saved, or a message that names the cause."""

import gzip
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from core.base.errors import InputError
from core.data import limits
from core.data.load import load_data, load_table
from core.data.options import DataOptions
from core.data.sources import has_parts, is_table
from core.data.summary import column_names

HEADER = ["id", "day", "city", "amount", "count", "label"]
ROWS = [
    ["11", "2024-01-05", "Köln", "1234.5", "3", "0"],
    ["12", "2024-01-20", "Zürich", "-0.25", "12000", "1"],
    ["17", "2024-02-29", "Köln", "", "7", "0"],
    ["25", "2024-03-01", "São Paulo", "8.125", "0", "0"],
]
DAYS = [19727, 19742, 19782, 19783]


def text(rows=(HEADER, *ROWS), separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def changed(separator=",", **columns):
    rows = [
        [columns.get(name, [cell] * 4)[at] for name, cell in zip(HEADER, row, strict=True)]
        for at, row in enumerate(ROWS)
    ]
    return text([HEADER, *rows], separator)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(tmp_path / name, DataOptions(**options))

    return read


def column(table, name):
    return next(column for column in table.columns if column.name == name)


def assert_clean(table):
    assert [column.name for column in table.features] == ["day", "city", "amount", "count"]
    day, city, amount, count = table.features
    assert (day.kind, day.values.tolist()) == ("date", [days * 86400 for days in DAYS])
    assert [city.categories[code] for code in city.values] == ["Köln", "Zürich", "Köln", "São Paulo"]
    np.testing.assert_array_equal(amount.values, [1234.5, -0.25, np.nan, 8.125])
    assert count.values.tolist() == [3, 12000, 7, 0]
    assert (table.label.categories, table.label.values.tolist()) == (("0", "1"), [0, 1, 0, 0])
    assert len(table) == len(table.rows()) == 4


SAVED_AS = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "german": changed(";", amount=["1.234,5", "-0,25", "", "8,125"], count=["3", "12.000", "7", "0"]),
    "french": changed(";", amount=["1\u202f234,5", "−0,25", "", "8,125"], count=["3", "12 000", "7", "0"]),
    "accounts": changed(amount=['"$1,234.50"', "($0.25)", "#N/A", "$8.125"], count=["3", '"12,000"', "7", "0"]),
    "units in cells": changed(amount=["1234.5 kg", "-0.25 kg", "n/a", "8.125 kg"]),
    "full-width digits": changed(count=["３", "12000", "7", "0"]),
    "whole numbers with a point": changed(label=["0.0", "1.0", "0", "0.0"]),
    "day first": changed(day=["05/01/2024", "20/01/2024", "29/02/2024", "01/03/2024"]),
    "month first": changed(day=["1/5/24", "1/20/24", "2/29/24", "3/1/24"]),
    "month names": changed(day=["5 Jan 2024", "20-Jan-2024", "Feb 29 2024", "1 March 2024"]),
    "byte-order mark": text().encode("utf-8-sig"),
    "windows": text().replace("\n", "\r\n").encode("cp1252"),
    "unicode text": text(separator="\t").encode("utf-16"),
    "old mac": text().replace("\n", "\r"),
    "separate accents": unicodedata.normalize("NFD", text()),
    "quoted": text([[f'"{cell}"' for cell in row] for row in (HEADER, *ROWS)]),
    "spaces": text(separator=", "),
    "title": "Sales, first quarter\n\n" + text(),
    "padded title": "Sales,,,,,\nExported,2024-04-01,,,,\n,,,,,\n" + text(),
    "separator line": "sep=;\n" + text(separator=";"),
    "units row": text([HEADER, ["", "", "", "kg", "-", ""], *ROWS]),
    "blank rows": text([HEADER, [""], *ROWS[:2], [""] * 6, ["  "], *ROWS[2:], [""] * 6]),
    "joined files": text([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "total": text() + "Total,,,1242.375,12010,1\n",
    "footnote": text() + ",,,,,\nSource: own survey,,,,,\n",
    "trailing separator": text([HEADER, *([*row, ""] for row in ROWS)]),
    "row numbers from pandas": text([["", *HEADER], *([str(9 - at), *row] for at, row in enumerate(ROWS))]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_clean_values(read, way):
    assert_clean(read(SAVED_AS[way]))


@pytest.mark.parametrize(
    ("way", "said"),
    [("title", "first quarter"), ("blank rows", "Blank rows"), ("total", "1242.375"), ("footnote", "own survey")],
)
def test_no_row_is_skipped_in_silence(read, way, said):
    assert said in " ".join(read(SAVED_AS[way]).notes)


def test_workbooks_parquet_frames_and_archives_agree_with_the_csv(tmp_path, read):
    read(text())
    frame = pd.read_csv(tmp_path / "table.csv", parse_dates=["day"])
    frame.to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["B1"] = "Sales"
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("export/table.csv", text())
        archive.writestr("export/README.txt", "Sales")
    for source in frame, *(tmp_path / f"table.{ending}" for ending in ("parquet", "xlsx", "zip")):
        assert is_table(source)
        assert_clean(load_table(source))
    assert_clean(read(gzip.compress(text().encode()), "table.csv.gz"))
    assert load_table(tmp_path / "table.xlsx", DataOptions(sheet="About", header_row=1)).columns[0].name == "Notes"


def test_arff(read):
    head = "% Sales\n@RELATION sales\n@attribute id string\n@attribute 'day' date\n"
    head += "@attribute city {Köln, 'São Paulo', Zürich}\n"
    head += "@attribute amount real\n@attribute count integer\n@attribute label {0,1}\n@DATA\n"
    assert_clean(read(head + text(ROWS).replace(",,", ",?,").replace("São Paulo", "'São Paulo'"), "table.arff"))


def test_chinese_windows_text(read):
    table = read("城市,温度\n北京,1.5\n上海,2.5\n北京,3.5\n".encode("gbk"))
    assert (table.columns[0].name, table.columns[0].categories) == ("城市", ("上海", "北京"))


def test_a_named_encoding_is_used(read):
    assert read("город,t\nМосква,1\n".encode("cp1251"), encoding="cp1251").columns[0].categories == ("Москва",)


@pytest.mark.parametrize(
    ("content", "names", "first"),
    [
        ("1.5,2\n2.5,7\n", ["column 1", "column 2"], [1.5, 2.5]),
        ("1.5,a\n2.5,b\n", ["column 1", "column 2"], [1.5, 2.5]),
        ("1,5;2\n2,5;7\n", ["column 1", "column 2"], [1.5, 2.5]),
        ("  1.5  2\n  2.5 17\n", ["column 1", "column 2"], [1.5, 2.5]),
        ("0,1\n1.5,2\n2.5,7\n", ["0", "1"], [1.5, 2.5]),
        ("weight\n1,5\n2,5\n", ["weight"], [1.5, 2.5]),
        ("net weight\n1.5\n2.5\n", ["net weight"], [1.5, 2.5]),
        ("Device,XR7\nMode,fast\n\nt,v\n1.5,2\n2.5,7\n", ["t", "v"], [1.5, 2.5]),
        ('a, b\n1.5, "x, y"\n2.5, "z, w"\n', ["a", "b"], [1.5, 2.5]),
        ("a,b\n1.5,2\n", ["a", "b"], [1.5]),
        ("a,b,c\nNA,NA,x\n1.5,2,y\n", ["a", "b", "c"], [np.nan, 1.5]),
    ],
)
def test_the_header_is_told_from_the_data(read, content, names, first):
    table = read(content)
    assert [column.name for column in table.columns] == names
    np.testing.assert_array_equal(table.columns[0].values, first)


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        ("a;b\n1.234;1\n2.500;2\n", "“1.234” in row 2.*--decimal", {"decimal": "comma"}, 1234),
        ('a,b\n"1,234",1\n"2,500",2\n', "“1,234” in row 2.*--decimal", {"decimal": "comma"}, 1.234),
        ("a,b\n01/02/1970,1\n01/03/1970,2\n", "01/02/1970.*--date-order", {"date_order": "month-first"}, 86400),
    ],
)
def test_an_ambiguous_cell_is_named_and_an_option_settles_it(read, tmp_path, content, message, option, first):
    with pytest.raises(InputError, match=message):
        read(content)
    assert column_names(tmp_path / "table.csv") == ["a", "b"]
    assert read(content, **option).columns[0].values[0] == first


def test_kinds_of_column_and_the_users_changes(read):
    rows = [[f"C{n}", str(n), f"seen by unit {n}", "5", f"0{1000 + n % 2}", str(n % 3), "", f"{n}%"] for n in range(30)]
    content = text([["code", "n", "remark", "same", "postcode", "grade", "spare", "share"], *rows])
    table = read(content)
    assert list(table.kinds.values()) == ["id", "id", "text", "number", "category", "number", "ignored", "number"]
    assert [column.name for column in table.features if column.constant] == ["same"]
    assert column(table, "postcode").categories == ("01000", "01001")
    assert column(table, "share").values[25] == 0.25
    table = read(content, label="GRADE", number_columns=["n"], category_columns=["same"], ignore_columns=["share"])
    assert [(c.name, c.kind) for c in table.features] == [
        ("n", "number"),
        ("same", "category"),
        ("postcode", "category"),
    ]
    assert table.label.name == "grade"
    with pytest.raises(InputError, match=r"no column named size.*postcode"):
        read(content, label="size")


def test_a_label_is_never_a_feature_unless_the_user_says_so(read):
    assert read("x,y\n1.5,0\n2.5,1\n3.5,0\n").label.name == "y"
    assert read("x,y\n1.5,4\n2.5,9\n3.5,6\n").label is None
    assert read("x,class\n1.5,4\n2.5,9\n", number_columns=["class"]).label is None
    assert [column.name for column in read("x,class,anomaly\n1,a,0\n5,b,1\n2,c,0\n").features] == ["x"]


def test_spellings_of_one_category_are_joined(read):
    city = read("city,n\nParis,1\nPARIS,5\nParis.,2\nParis,9\na,3\nA,4\nNone,7\n").columns[0]
    assert (city.categories, city.missing) == (("A", "None", "Paris", "a"), 0)


def test_a_slip_far_down_a_long_file_changes_only_its_own_cell(read):
    lines = ["a,b,c", *(f"{n}.25,{n % 7},x" for n in range(120_000)), "broken,2.5,é", "1.5,3,x"]
    table = read("\n".join(lines).encode("cp1252"))
    np.testing.assert_array_equal(table.columns[0].values, [*(np.arange(120_000) + 0.25), np.nan, 1.5])
    assert (table.columns[1].values[-2], table.columns[2].categories) == (2.5, ("x", "é"))
    assert "“broken” in row 120,002" in " ".join(table.notes)
    assert table.rows([120_000, 3]).to_numpy().tolist() == [["broken", "2.5", "é"], ["3.25", "3", "x"]]
    assert np.array_equal(pd.concat(table.row_batches()).index, np.arange(120_002))


def test_blocks_never_split_a_cell_and_lines_are_counted_across_them(read):
    cells = [f"line {n}\n" * 40 for n in range(4000)]
    assert read("n,remark\n" + "".join(f'1.5,"{cell}"\n' for cell in cells)).rows()["remark"].tolist() == cells
    with pytest.raises(InputError, match="Line 300002 "):
        read("a,b\n" + "1.5,2\n" * 300_000 + "3\n1.5,2\n")


def test_rows_stay_as_the_user_wrote_them(read):
    assert read(SAVED_AS["german"]).rows([0]).loc[0, "amount"] == "1.234,5"


def test_a_second_table_is_read_like_the_first(tmp_path):
    (tmp_path / "train.csv").write_text("room,t,label\nA1,1.5,0\n12,2.5,0\n")
    (tmp_path / "test.csv").write_text("room,t\n12,3.5\n")
    options = DataOptions(label="label")
    assert has_parts(tmp_path) and not has_parts(tmp_path, DataOptions(part="test"))
    test = load_table(tmp_path, options, part="test")
    assert (test.columns[0].categories, test.label) == (("12",), None)


def test_a_classifier_gets_the_complete_rows_of_numbers(read):
    data = load_data(read(text()))
    assert (data.x.tolist(), data.y.tolist()) == ([[1234.5, 3], [-0.25, 12000], [8.125, 0]], [0, 1, 0])
    assert (data.columns, data.positions.tolist()) == (("amount", "count"), [0, 1, 3])
    assert "1 row with missing cells left out" in " ".join(data.notes)
    with pytest.raises(InputError, match=r"takes 3 numbers.*amount, count"):
        load_data(read(text()), shape=(3,))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("\n \n", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "no rows"),
        (text()[:-12], "t.csv", "Line 5 .* cut short"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "t.csv", "Line 3 .* 3 cells"),
        (b"PK\3\4\0\0\0", "t.csv", "not a text file"),
        ('a,b\n1,"x\n2,y\n3,z\n', "t.csv", "never closed"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "t.csv", "has 2 cells, but most rows have 4"),
        ("a,b\n4,2,5\n3,4,5\n", "t.csv", "has 2 cells, but most rows have 3"),
        (text(), "t.xlsx", "as a workbook"),
        (text(), "t.parquet", "as a Parquet"),
        (text(), "t.arff", "as an ARFF"),
        (text(), "t.docx", "no data that netassay reads"),
    ],
)
def test_a_bad_file_gets_one_message(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_tables_past_the_limits_are_refused(read, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = 1, 2
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="too large"):
        load_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "ROWS", 3)
    with pytest.raises(InputError, match="4 rows, and the limit is 3"):
        read(text())
