"""Tables as real programs save them: with notes underneath, very wide, in old encodings, or in a sloppy zip."""

import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.base.errors import InputError
from core.data.entries import Entry
from core.data.options import DataOptions
from core.data.tables import delimited, sheets
from dashboard.cli.main import main

TOWNS = [["town", "line", "weight", "count"], ["Paris", "a", "1.5", "3"], ["Lyon", "b", "2.5", "7"]]
TOWNS += [["Nice", "a", "0.5", "4"], ["Metz", "b", "4.5", "9"]]
NUMBERS = [["t", "v"], ["1.5", "2"], ["2.5", "7"], ["3.5", "4"], ["4.5", "1"]]
WORDS = [["town", "line", "shift"], ["Paris", "a", "day"], ["Lyon", "b", "night"], ["Nice", "a", "day"]]


def read(content, reader=delimited.read_delimited, **options):
    """The header and rows as lists, and all notes."""
    content = content if isinstance(content, bytes) else content.encode()
    cells = reader(Entry("table", lambda: io.BytesIO(content)), DataOptions(**options))
    notes = list(cells.notes)
    rows = pa.concat_tables(cells.batches(notes)).to_pylist()
    return [cells.columns, *(list(row.values()) for row in rows)], " ".join(notes)


def joined(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def padded(rows):
    return [[*row, *[""] * len(rows[0])][: max(len(row), len(rows[0]))] for row in rows]


def workbook(rows):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([cell or None for cell in row])
    book.save(stream)
    return stream.getvalue()


def saved_every_way(rows):
    yield read(joined(rows))
    yield read(joined(padded(rows), "\t"))
    yield read(joined([[f'"{cell}"' for cell in row] for row in rows], ", "))
    yield read(workbook(rows), sheets.read_workbook)


@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize("table", [TOWNS, NUMBERS, WORDS])
@pytest.mark.parametrize(
    "notes",
    [
        [["Source: own survey"]],
        [["Source:", "Eurostat"]],
        [["Source: Eurostat", "2024"], ["Note: rounded"]],
        [["Figures are provisional"]],
        [["Exported", "2024-04-01"]],
        [["Checked by", "Anna"]],
        [["Notes"], ["1", "Weights may have been rounded"], [], ["* estimated"]],
        [["(4 rows affected)"]],
        [["注：数据未经审核"]],
        [["Total", "9"], ["Average", "2.25"], ["© 2024 Acme"]],
    ],
)
def test_notes_under_a_table_are_no_rows(table, gap, notes):
    for rows, said in saved_every_way([*table, *gap, *notes]):
        assert rows == table and notes[0][0] in said


@pytest.mark.parametrize(
    ("table", "last"),
    [
        (TOWNS, ["Brest", "", "", ""]),
        (TOWNS, ["Rio de Janeiro", "", "", ""]),
        (TOWNS, ["Key West", "", "", ""]),
        (TOWNS, ["not yet known", "", "", ""]),
        (NUMBERS, ["A17", ""]),
        (TOWNS, ["Brest", "a", "", ""]),
        (TOWNS, ["Star City: the old town", "", "2.5", ""]),
        (TOWNS, ["Source", "", "2.5", ""]),
        (TOWNS, ["Brest", "c", "NA", "-"]),
        (TOWNS, ["", "c", "", ""]),
        (TOWNS, ["", "", "", "5"]),
        (NUMBERS, ["5.5", ""]),
        (NUMBERS, ["NA", ""]),
        (NUMBERS, ["error", "3"]),
        (NUMBERS, ["error", "error"]),
        (WORDS, ["New York", "", ""]),
        (WORDS, ["a town by the sea", "c", "late"]),
    ],
)
def test_a_last_row_with_gaps_stays(table, last):
    for rows, _ in saved_every_way([*table, last]):
        assert rows == [*table, last]


def test_a_note_may_have_more_cells_than_the_table_or_several_lines():
    for note in "Source: Ames, Bell, Cole, Dunn, and others", '"Applied filters:\nYear is 2024\nLine is a"':
        assert read(f"{joined(NUMBERS)}{note}\n")[0] == NUMBERS
    assert read(joined(NUMBERS, " ") + "Figures are rounded\n")[0] == NUMBERS


@pytest.mark.parametrize("way", [",", "\t", " ", "  ", "quoted"])
@pytest.mark.parametrize("line", [3, 6])
@pytest.mark.parametrize("odd", [["8.5", "1"], ["8.5", "1", "2", "3"]])
def test_a_row_of_another_width_is_refused_whatever_the_separator(way, line, odd):
    rows = [[*row, "5" if at else "w"] for at, row in enumerate(NUMBERS)]
    rows.insert(line - 1, odd)
    text = joined([[f'"{cell}"' for cell in row] for row in rows], ", ") if way == "quoted" else joined(rows, way)
    with pytest.raises(InputError, match=f"Line {line} of table has {len(odd)} cells where the table has 3"):
        read(text)


@settings(max_examples=25)
@given(st.integers(1, 150), st.integers(30, 300), st.integers(0, 30), st.sampled_from(["\n", "\r\n", "\r"]))
def test_where_the_blocks_end_changes_nothing(length, block, blanks, newline):
    table = [["n", "remark"], *([f"{n}.5", f"one{newline}two" if n % 7 == 3 else "x"] for n in range(length))]
    lines = [f'{n},"{remark}"' for n, remark in table] + [","] * blanks + ["Notes:", "Source: own survey, 2024", ""]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_CHARACTERS", block)
        patch.setattr(delimited, "_CHARACTERS_A_COLUMN", 0)
        assert read(newline.join(lines))[0] == table


def test_a_table_of_7000_columns():
    table = [
        [f"probe {at} of the panel" for at in range(7000)],
        *([f"{n}.12345678901234567890"] * 7000 for n in (1, 2)),
    ]
    assert read(joined(table))[0] == table


@pytest.mark.parametrize("cell", ["x" * 150_000, "a; b\n" * 30_000], ids=["one line", "many lines"])
def test_a_cell_of_150_kilobytes(cell):
    assert read(f'remark;n\n"{cell}";1.5\nshort;2.5\n')[0] == [["remark", "n"], [cell, "1.5"], ["short", "2.5"]]


def test_tables_with_spaces_from_numpy_and_r():
    assert read("# t v\n" + joined(NUMBERS[1:], " "))[0] == [["#t", "v"], *NUMBERS[1:]]
    rows, _ = read('"w" "n" "town"\n"1" 1.5 2 "New York"\n"2" 2.5 7 "Lyon"\n')
    assert rows == [["unnamed 1", "w", "n", "town"], ["1", "1.5", "2", "New York"], ["2", "2.5", "7", "Lyon"]]


def among_numbers(words, length):
    return [[words[0], "value"], *([words[1 + n % (len(words) - 1)], f"{n * 0.37:.2f}"] for n in range(length))]


@pytest.mark.parametrize("length", [2, 2000])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "город Москва Казань"),
        ("shift_jis", "都市 東京 大阪"),
        ("shift_jis", "name たなか スズキ"),
        ("shift_jis", "name アッカド語、カシ語 ダルガン語"),
        ("cp1253", "πόλη Αθήνα Πάτρα"),
        ("cp949", "도시 서울 부산"),
    ],
)
def test_an_unusual_encoding_is_asked_for(encoding, words, length):
    table = among_numbers(words.split(), length)
    with pytest.raises(InputError, match="--encoding"):
        read(joined(table).encode(encoding))
    assert read(joined(table).encode(encoding), encoding=encoding)[0] == table


@pytest.mark.parametrize("length", [2, 2000])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Größe klein groß"),
        ("cp1252", "T(°C) a b"),
        ("cp1252", "µm £3 €4"),
        ("cp1252", "ville Besançon Orléans"),
        ("cp1252", "name José it’s"),
        ("gbk", "温度 a b"),
        ("gbk", "state 正常 异常"),
    ],
)
def test_western_and_chinese_text_needs_no_option(encoding, words, length):
    table = among_numbers(words.split(), length)
    assert read(joined(table).encode(encoding))[0] == table


@pytest.mark.parametrize(("encoding", "message"), [("utf-8", "in the encoding utf-8"), ("hex", "no encoding named")])
def test_a_wrong_encoding_is_named(encoding, message):
    with pytest.raises(InputError, match=message):
        read("town,n\nKöln,1\n".encode("cp1252"), encoding=encoding)


def test_a_workbook_whose_zip_gives_two_times_for_a_member():
    content = bytearray(workbook(TOWNS))
    for member in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content[member.header_offset + 10] ^= 1
    assert read(bytes(content), sheets.read_workbook)[0] == TOWNS


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_survives_a_legacy_terminal_and_json_is_utf8(tmp_path, monkeypatch, encoding):
    (tmp_path / "a.csv").write_text("town,amount\nŁódź,1.5\nYork,2.5\nŁódź,3.5\n", encoding="utf-8")

    def printed(*flags):
        monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
        assert main(["data", str(tmp_path / "a.csv"), *flags]) == 0
        return stream.buffer.getvalue()

    assert "\\u0141" in printed().decode(encoding)
    assert "Łódź" in str(json.loads(printed("--json").decode("utf-8")))
