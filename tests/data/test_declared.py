"""What a file says about its own columns reaches the table's builder unchanged."""

import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from core.base.errors import InputError
from core.data.entries import list_entries
from core.data.options import AS_FOUND, DataOptions
from core.data.tables import sheets


def values(cells):
    return pa.concat_tables(cells.batches([])).to_pydict()


@pytest.fixture
def arff(tmp_path):
    def read(attributes, data):
        head = "".join(f"@attribute {attribute}\n" for attribute in attributes)
        (tmp_path / "a.arff").write_text(f"% It's a test\n@relation r\n{head}@data\n{data}")
        return sheets.read_arff(list_entries(tmp_path / "a.arff")[0], AS_FOUND)

    return read


def test_arff_declares_kinds_categories_and_gaps(arff):
    cells = arff(
        ["'net amount' REAL", "n integer [0, 9]", "class{+, -, 'n/a, yet', '?'} % As judged", "remark string"],
        "00202, 1, -, \"it's\"\n?,?,'?','5\\'6\" 100%' % Unsure\n\n1.5,2,'n/a, yet',?,{3}\n2\t3\t+\t'a b'\n",
    )
    assert cells.kinds == {"net amount": "number", "n": "number", "class": "category", "remark": "text"}
    assert cells.categories == {"class": ("+", "-", "n/a, yet", "?")} and cells.declared_missing
    assert values(cells) == {
        "net amount": ["00202", None, "1.5", "2"],
        "n": ["1", None, "2", "3"],
        "class": ["-", "?", "n/a, yet", "+"],
        "remark": ["it's", "5'6\" 100%", None, "a b"],
    }


def test_an_undeclared_arff_value_is_kept_and_named(arff):
    cells = arff(["c {b,a}"], "a\nz\n")
    assert cells.categories == {"c": ("b", "a", "z")} and "not declare: z" in cells.notes[0]


@pytest.mark.parametrize(
    ("declared", "cell", "meant"),
    [
        ("dd/MM/yyyy", "01/02/2024", "2024-02-01 00:00:00"),
        ("'MM/dd/yy h:mm a'", "'01/02/24 2:11 PM'", "2024-01-02 14:11:00"),
        ("\"yyyy-MM-dd'T'HH:mm:ssXXX\"", "2024-02-01T14:11:05+02:00", "2024-02-01 14:11:05+02:00"),
        ("yyyy-MM", "1949-01", "1949-01-01 00:00:00"),
        ("HHmm", "1411", "14:11:00"),
    ],
)
def test_arff_dates_follow_their_declared_format(arff, declared, cell, meant):
    assert values(arff([f"when date {declared}"], f"{cell}\n?\n")) == {"when": [meant, None]}
    with pytest.raises(InputError, match=r"“soon”.*declared format"):
        arff([f"when date {declared}"], "soon\n")


def test_categoricals_keep_their_order_in_frames_and_parquet(tmp_path):
    size = pd.Categorical(["large", None, "small"], ["small", "medium", "large"])
    frame = pd.DataFrame({"size": size, "line": pd.Categorical([10, 2, 10]), "town": ["a", "b", "a"]})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    for cells in sheets.from_frame(frame), sheets.read_parquet(list_entries(tmp_path / "a.parquet")[0]):
        assert cells.categories == {"size": ("small", "medium", "large"), "line": ("2", "10")}
        assert cells.kinds == {"size": "category", "line": "category"}
        assert values(cells)["size"] == ["large", None, "small"]
    bins = sheets.from_frame(pd.DataFrame({"age": pd.cut([12, 3], [0, 5, 20])}))
    assert (bins.categories, values(bins)) == ({"age": ("(0, 5]", "(5, 20]")}, {"age": ["(5, 20]", "(0, 5]"]})


def test_a_workbook_names_its_sheet_and_writes_times_as_a_clock_does(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("New Rows")
    sheet.append(["at", "took"])
    sheet.append([datetime.time(14, 11), datetime.timedelta(hours=26, seconds=5)])
    sheet.append([datetime.time(0, 0), datetime.timedelta(minutes=3)])
    book.save(tmp_path / "a.xlsx")
    cells = sheets.read_workbook(list_entries(tmp_path / "a.xlsx")[0], DataOptions(sheet="new rows"))
    assert (cells.sheet, values(cells)) == (
        "New Rows",
        {"at": ["14:11:00", "00:00:00"], "took": ["26:00:05", "00:03:00"]},
    )
