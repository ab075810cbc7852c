"""The files that an assessment leaves for its user."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from core.base.exports import to_csv
from core.base.files import write_whole
from core.data.dataset import Dataset
from core.data.images.levels import as_floats
from core.robustness.budgets import Attacked, fooled_rows
from core.robustness.pieces import input_name
from core.robustness.result import RobustnessResult
from core.robustness.tables.changes import changes, in_words


def write_files(folder: Path, suffix: str, result: RobustnessResult, data: Dataset, attacked: Attacked | None) -> None:
    """For one model. `suffix` goes at the end of each file's stem, to tell the models of a comparison apart."""
    files = {}
    if result.inputs:
        files = _distance_files(result, data)
    if attacked is not None:
        files = _budget_files(result, data, attacked)
    if result.damage:
        files["damage.csv"] = _csv(result.damage_rows())
    for name, content in files.items():
        if content:
            write_whole((folder / name).with_stem(Path(name).stem + suffix), content)


def _distance_files(result: RobustnessResult, data: Dataset) -> dict[str, bytes]:
    examples = np.stack([as_floats(item.x) if item.adversarial is None else item.adversarial for item in result.inputs])
    fooled = np.array([item.adversarial is not None for item in result.inputs])
    rounded = {row: item.rounded for row, item in enumerate(result.inputs) if item.rounded is not None and item.counts}
    predicted = [item.predicted for item in result.inputs]
    return {
        "scores.csv": _csv(result.details()),
        "adversarial.npz": _arrays(result, data, examples, fooled),
        "adversarial-png.zip": _pictures(result, data, rounded, predicted),
        "changes.csv": _changes(result, data, examples, np.flatnonzero(fooled)),
    }


def _budget_files(result: RobustnessResult, data: Dataset, attacked: Attacked) -> dict[str, bytes]:
    rounded = dict(zip(attacked.rounded_rows.tolist(), attacked.rounded, strict=True))
    return {
        "budgets.csv": _csv(result.budget_rows()),
        "adversarial.npz": _arrays(result, data, attacked.examples, ~attacked.held[-1]),
        "adversarial-png.zip": _pictures(result, data, rounded, attacked.predicted.tolist()),
        "changes.csv": _changes(result, data, attacked.examples, fooled_rows(attacked)),
    }


def _csv(rows: list[dict[str, Any]]) -> bytes:
    import pandas as pd

    return to_csv(pd.DataFrame(rows)) if rows else b""


def _arrays(result: RobustnessResult, data: Dataset, examples: np.ndarray, fooled: np.ndarray) -> bytes:
    """In a form that netassay reads back as data."""
    arrays: dict[str, Any] = {"x": examples.astype(np.float32), "positions": data.positions, "fooled": fooled}
    if data.y is not None:
        arrays |= {"y": data.y, "class_names": np.array(result.class_names)}
    if data.columns:
        arrays["columns"] = np.array(data.columns)
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def _pictures(result: RobustnessResult, data: Dataset, rounded: dict[int, np.ndarray], classes: Sequence[int]) -> bytes:
    """A PNG for each example, named by its position, and an index with the answer that it no longer gets."""
    assert data.positions is not None
    if not rounded or data.shape[0] > 4:
        return b""
    stream, index = io.BytesIO(), []
    with zipfile.ZipFile(stream, "w") as archive:
        for row, pixels in rounded.items():
            name = f"{data.positions[row]:06d}.png"
            with archive.open(name, "w") as file:
                Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)).save(file, "png")
            change = (as_floats(pixels) - as_floats(data.x[row])).ravel()
            distance = float(np.linalg.norm(change, float(result.config.norm)))
            label = result.class_names[classes[row]]
            index.append({"file": name, "label": label, "input": input_name(data, row), "distance": distance})
        archive.writestr("index.csv", _csv(index))
    return stream.getvalue()


def _changes(result: RobustnessResult, data: Dataset, examples: np.ndarray, rows: np.ndarray) -> bytes:
    """For a table, a line for each changed column of each fooled row."""
    if result.table is None:
        return b""
    lines = []
    for row in rows.tolist():
        found = changes(result.table, data.x[row], examples[row])
        for column in np.flatnonzero(examples[row] != data.x[row]):
            before, after = data.x[row, column], examples[row, column]
            cells = {"column": result.table.names[column], "was": before, "becomes": after}
            lines.append({"input": input_name(data, row), **cells, "in all": in_words(found)})
    return _csv(lines)
