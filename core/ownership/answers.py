"""For a suspect that only somebody else can ask: queries out as a zip, and answers back as a table."""

import hashlib
import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from core.base.errors import InputError
from core.base.exports import to_csv
from core.base.files import write_whole
from core.data import limits
from core.data.images.levels import as_bytes
from core.data.load import load_table
from core.data.names import name_key
from core.data.options import DataOptions
from core.data.tables.table import Table
from core.ownership.headings import class_columns, class_named_in
from core.ownership.pool import Pool
from core.ownership.replies import as_labels, as_logits, both_classes, has_fractions, understood

_PREFIX = 16
_INSTRUCTIONS = """Put every query to the model, and fill in answers.csv. Keep all rows and their ids, in any order.
Give either the predicted class in the column "label", or a column of probabilities for each class, named after it.
queries.npz holds the same queries exactly, as the arrays "id" and "x". Images are N x channels x height x width.

The classes, from number 0:
"""


class Answers(NamedTuple):
    positions: np.ndarray
    """In the pool."""
    values: np.ndarray
    """Labels (n,) or logits (n, K)."""
    unclear_rows: str
    """Names the rows that were not understood."""


def query_ids(hashes: Sequence[str]) -> list[str]:
    """q<example>-<batch>. The second part is a hash of all the first parts, so a missing row does not go unseen."""
    prefixes = [value[:_PREFIX] for value in hashes]
    batch = hashlib.sha256("".join(sorted(prefixes)).encode()).hexdigest()[:8]
    return [f"q{prefix}-{batch}" for prefix in prefixes]


def write_queries(pool: Pool, asked: np.ndarray, path: Path) -> None:
    """Nothing in the file tells private from public, or gives a true label."""
    asked = np.sort(asked)
    ids, data = query_ids(pool.hashes[asked].tolist()), pool.data.take(asked)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("README.txt", _INSTRUCTIONS + "\n".join(pool.class_names))
        archive.writestr("answers.csv", to_csv(pd.DataFrame({"id": ids, "label": ""})))
        with archive.open("queries.npz", "w", force_zip64=True) as file:
            np.savez(file, id=np.array(ids), x=data.x)
        if not data.is_images:
            rows = pd.DataFrame(data.x, columns=list(data.columns) or None)
            archive.writestr("queries.csv", to_csv(pd.concat([pd.Series(ids, name="id"), rows], axis=1)))
        elif data.shape[0] in (1, 3):
            for name, image in zip(ids, as_bytes(data.x), strict=True):
                with archive.open(f"images/{name}.png", "w") as file:
                    Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0)).save(file, "png")
    write_whole(path, stream.getvalue())


def read_answers(source: str | Path, pool: Pool) -> Answers:
    """A table with the column `id`, and either `label` or a column of probabilities for each class."""
    table = load_table(source)
    if "id" not in (name_key(column.name) for column in table.columns):
        # Headings such as 0, 1, 2 pass for a row of numbers.
        table = load_table(source, DataOptions(header_row=1))
    cells = table.rows().astype("string").fillna("").apply(lambda column: column.str.strip())
    filled = [heading for heading in cells.columns if (cells[heading] != "").any()]
    headings = {name_key(heading): heading for heading in filled}
    if "id" not in headings:
        raise InputError(f"{table.name} is no table of answers, as it has no column named id. See netassay queries.")
    positions = _positions(cells[headings.pop("id")].tolist(), pool, table.name)
    values = _probabilities(table, list(headings.values()), pool.class_names)
    if values is None:
        if "label" not in headings and len(headings) != 1:
            raise InputError(f"{table.name} needs a filled column named label, or one of probabilities for each class.")
        labels = cells[headings.get("label") or headings.popitem()[1]]
        if len(blank := np.flatnonzero(labels == "")):
            raise InputError(
                f"{table.name} leaves {len(blank):,} queries unanswered: {_rows(table, blank)}. "
                "A fair test needs them all."
            )
        values = as_labels(labels.to_numpy(str), pool.class_names, table.name)
    return Answers(positions, values, _rows(table, np.flatnonzero(~understood(values))))


def _rows(table: Table, positions: np.ndarray) -> str:
    return limits.some([table.name_of(int(position)) for position in positions])


def _probabilities(table: Table, headings: list[str], classes: Sequence[str]) -> np.ndarray | None:
    """Logits (n, K), with NaN where a cell holds no number. None if the table gives only labels."""
    numbers = {one.name: one.values for one in table.columns if one.name in headings and one.kind == "number"}
    if columns := class_columns(list(numbers), classes):
        return as_logits(np.stack([numbers[name] for name in columns], 1), classes, table.name)
    if len(classes) != 2:
        return None
    for heading, values in numbers.items():
        named = class_named_in(heading, classes)
        if named is not None or (len(headings) == 1 and has_fractions(values)):
            return as_logits(both_classes(values, 1 if named is None else named, table.name), classes, table.name)
    return None


def _positions(ids: list[str], pool: Pool, name: str) -> np.ndarray:
    known = {value[:_PREFIX]: position for position, value in enumerate(pool.hashes)}
    positions = np.array([known.get(query[1 : 1 + _PREFIX], -1) for query in ids])
    if (positions < 0).any():
        raise InputError(
            f"{name} answers queries that are not from these sets, such as {ids[positions.argmin()]:.40}. "
            "Use the same data, seed and pool size as when you exported them."
        )
    if query_ids(pool.hashes[positions].tolist()) != ids:
        raise InputError(f"{name} lacks or repeats some of the exported queries. Choosing rows could frame a model.")
    return positions
