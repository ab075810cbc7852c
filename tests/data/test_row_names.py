import openpyxl
import pytest

from core.data.load import load_table

ROWS = [["Orders in May"], [], ["order id", "price"], *([f"A-{n}", f"{n * n % 17}.5"] for n in range(40))]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_rows_are_named_as_the_spreadsheet_numbers_them(tmp_path, ending):
    rows = [*ROWS[:10], [], *ROWS[10:20], ROWS[2], *ROWS[20:]]
    path = tmp_path / f"orders.{ending}"
    if ending == "csv":
        rows.insert(15, ["# checked up to here"])
        path.write_text("".join(",".join(row) + "\n" for row in rows))
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    expected = [f"row {rows.index(row) + 1} (order id {row[0]})" for row in ROWS[3:]]
    assert load_table(path).names_of(list(range(40))) == expected


def test_cells_that_hold_no_number_are_kept_apart_from_gaps(tmp_path):
    cells = ["ERROR", "", "inf", ">9999", "NA", "#DIV/0!", *(f"{n}.5" for n in range(40))]
    (tmp_path / "a.csv").write_text("a,b\n" + "".join(f"{cell},{'1.5' if cell else '-inf'}\n" for cell in cells))
    a, b = load_table(tmp_path / "a.csv").columns
    assert (a.unreadable, b.unreadable) == ({0: "ERROR", 2: "inf", 3: ">9999", 5: "#DIV/0!"}, {1: "-inf"})
