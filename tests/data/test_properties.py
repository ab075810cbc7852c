"""What is written is what is read, whatever the values."""

import csv
import io
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from core.base.errors import InputError
from core.data.load import load_data, load_table
from core.data.options import DataOptions

MATRICES = arrays(np.float64, st.tuples(st.integers(1, 8), st.integers(2, 4)), elements=st.floats(-1e9, 1e9))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def write(path, rows, separator=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


@given(MATRICES, st.sampled_from(",;\t"), st.sampled_from(".,"), st.sampled_from(["", ",.2f", ".6e"]))
def test_numbers_survive_any_separator_and_spelling(folder, values, separator, mark, spelling):
    values = np.vstack([values, np.full(values.shape[1], 0.5)])
    cells = [[format(value, spelling) for value in row] for row in values.tolist()]
    swap = str.maketrans(".,", ",.") if mark == "," else {}
    rows = [list("abcd")[: values.shape[1]], *([cell.translate(swap) for cell in row] for row in cells)]
    table = load_table(write(folder / "numbers.csv", rows, separator))
    expected = [[float(cell.replace(",", "")) for cell in row] for row in cells]
    assert np.stack([column.values for column in table.columns], axis=1).tolist() == expected


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%Y-%m-%dT%X", "%Y/%m/%d %X", "%d.%m.%Y %X", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %X"]),
)
def test_dates_survive_any_spelling(folder, moments, spelling):
    moments = [moment.replace(microsecond=0, tzinfo=UTC) for moment in (*moments, datetime(2024, 1, 31))]
    table = load_table(write(folder / "dates.csv", [["when", "n"], *([m.strftime(spelling), 1] for m in moments)]))
    assert table.columns[0].values.tolist() == [moment.timestamp() for moment in moments]


@given(st.lists(st.text('ab ,;"\n=é', max_size=8), min_size=1, max_size=6))
def test_text_cells_come_back_as_written(folder, cells):
    rows = [["n", "remark", "m"], *([at + 0.5, cell, 1] for at, cell in enumerate(cells))]
    assert load_table(write(folder / "text.csv", rows)).rows()["remark"].tolist() == cells


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))))
def test_a_png_gives_its_pixels(folder, pixels):
    Image.fromarray(pixels).save(folder / "image.png")
    assert np.array_equal(load_data(folder / "image.png").x[0], pixels.transpose(2, 0, 1))


def _whole_files():
    png, npz = io.BytesIO(), io.BytesIO()
    Image.effect_mandelbrot((12, 12), (-2, -1, 1, 1), 20).save(png, "png")
    np.savez(npz, x=np.zeros((3, 5, 5), np.uint8), y=np.arange(3))
    shapes = b'{"shapes": [{"label": "a", "points": [[0, 0], [5, 0], [5, 5]]}], "imagePath": "damaged.png"}'
    table = b'when;"city";amount\n31.01.2024;Bonn;1,5\n01.02.2024;"a\nb";(2)\n'
    return [("png", png.getvalue()), ("npz", npz.getvalue()), ("json", shapes), ("csv", table)]


@pytest.mark.parametrize(("ending", "content"), _whole_files(), ids=lambda value: value[:4])
@given(data=st.data())
def test_a_damaged_file_loads_or_gets_a_message(folder, ending, content, data):
    start = data.draw(st.integers(0, len(content)))
    end = data.draw(st.integers(start, len(content)))
    Image.new("L", (8, 8)).save(folder / "damaged.png")
    (folder / f"damaged.{ending}").write_bytes(content[:start] + data.draw(st.binary(max_size=4)) + content[end:])
    with suppress(InputError):
        assert np.isfinite(load_data(folder / f"damaged.{ending}", DataOptions()).x).all()
