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
from core.data.images.levels import as_bytes
from core.data.labels import numbered_names
from core.data.load import load_table
from core.data.names import are_numbers, match_names, name_key
from core.data.options import DataOptions
from core.ownership.pool import Pool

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
    table = load_table(source, DataOptions(header_row=1))
    cells = table.rows().astype("string").fillna("").apply(lambda column: column.str.strip())
    headings = {name_key(heading): heading for heading in cells.columns if (cells[heading] != "").any()}
    if "id" not in headings:
        raise InputError(f"{table.name} is no table of answers, as it has no column named id. See netassay queries.")
    positions = _positions(cells[headings.pop("id")].tolist(), pool, table.name)
    classes = pool.class_names
    numbers = {column.name: column.values for column in table.columns if column.kind == "number"}
    if columns := _class_columns({key: name for key, name in headings.items() if name in numbers}, classes):
        return Answers(positions, as_logits(np.stack([numbers[name] for name in columns], 1), classes, table.name))
    if "label" not in headings and len(headings) != 1:
        raise InputError(f"{table.name} needs a filled column named label, or one of probabilities for each class.")
    labels = cells[headings.get("label") or headings.popitem()[1]]
    if (labels == "").any():
        raise InputError(
            f"{table.name} leaves {(labels == '').sum():,} queries unanswered. A fair test needs them all."
        )
    return Answers(positions, as_labels(labels.to_numpy(str), classes, table.name))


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


def _class_columns(headings: dict[str, str], classes: Sequence[str]) -> list[str]:
    """The columns named after the classes, or after their numbers, with any one prefix such as "p_"."""
    for names in (classes, range(len(classes))):
        keys = [name_key(name) for name in names]
        for prefix in (heading.removesuffix(keys[0]) for heading in headings if heading.endswith(keys[0])):
            if all(prefix + key in headings for key in keys):
                return [headings[prefix + key] for key in keys]
    return []


def as_labels(values: np.ndarray, class_names: Sequence[str], name: str) -> np.ndarray:
    """Class numbers (n,) from names or numbers. A class that the data lacks becomes −1, which is always wrong."""
    values = values.astype(int) if values.dtype == bool else values
    distinct, codes = np.unique(values.astype(str), return_inverse=True)
    numbers = np.array([-1 if found is None else found for found in match_names(distinct.tolist(), class_names)])
    # Names go first, since a class may be named by a number that is not its position.
    if (numbers < 0).any() and not np.isnan(plain := pd.to_numeric(distinct, errors="coerce").astype(float)).any():
        if len(class_names) == 2 and ((plain >= 0) & (plain <= 1)).all():
            return (plain > 0.5).astype(np.int64)[codes]
        if (plain != np.rint(plain)).any():
            raise InputError(f"{name} must answer with a class, or with a probability for every class.")
        in_range = (plain >= 0) & (plain < len(class_names))
        if in_range.all() or not are_numbers(class_names):
            numbers = np.where(in_range, plain, -1)
    numbers = numbers.astype(np.int64)[codes]
    if (numbers < 0).mean() > 0.5 and len(numbers) >= 10:
        raise InputError(f"{name} answers with classes that the data does not have, such as {values[numbers < 0][0]}.")
    return numbers


def as_logits(values: np.ndarray, class_names: Sequence[str], name: str) -> np.ndarray:
    """(n, K) logits from logits, probabilities or percentages."""
    if values.dtype.kind not in "biuf" or np.isnan(values).any() or np.isposinf(values).any():
        raise InputError(f"Some of {name}'s probabilities are missing or are not numbers.")
    if values.shape[1] < len(class_names):
        raise InputError(f"{name} gives {values.shape[1]} numbers an answer, but there are {len(class_names)} classes.")
    values = values.astype(np.float32)
    if values.shape[1] > len(class_names):
        values = values[:, _own_outputs_first(class_names, values.shape[1])]
    totals = values.sum(1)
    is_share = (values >= 0).all() and any(np.median(np.abs(totals / whole - 1)) < 0.05 for whole in (1, 100))
    return np.log(values.clip(1e-12)) if is_share else values.clip(-1e30)


def _own_outputs_first(class_names: Sequence[str], outputs: int) -> list[int]:
    """Of a model of ten digits, the data's classes 3 and 7 are the outputs 3 and 7."""
    own = [output for output in match_names(class_names, numbered_names(outputs)) if output is not None]
    if len(own) < len(class_names):
        return list(range(outputs))
    return own + sorted(set(range(outputs)) - set(own))
