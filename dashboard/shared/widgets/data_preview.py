"""How the chosen data were read, and the controls that change it."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.entries import stem_of
from core.data.images.levels import as_floats
from core.data.images.masks import IGNORE
from core.data.load import column_names, has_parts, is_table
from core.data.options import AS_FOUND, KIND_FIELDS, DataOptions, Part
from core.data.summary import Summary, summarise
from dashboard.shared.charts import gallery
from dashboard.shared.colours import PALETTE
from dashboard.shared.options import Option, options_of
from dashboard.shared.session import workspace
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.settings import setting_widget
from dashboard.shared.widgets.text import notes, plain

_OPTIONS = {option.name: option for option in options_of(DataOptions)}
_ACROSS = 3
_FILE_FORMAT = ("decimal", "date_order", "separator", "header_row", "encoding", "sheet")
_IMAGE_FORMAT = ("image_size", "image_labels", "pixel_range")


def preview(key: str, source: str, given: DataOptions | None, part: Part | None, is_upload: bool) -> DataOptions:
    """An upload is read at once, so that its faults show before a run. A sample is read only if the fold is opened."""
    headline = st.container()
    kept = f"{key}.options"
    options = given or st.session_state.get(kept, AS_FOUND)
    fold = st.expander("Preview and reading options", key=f"{key}.fold", on_change="rerun", type="compact")
    if fold.open:
        with fold:
            shown, controls = st.container(), st.container()
            if is_upload:
                st.button("Delete this upload", f"{key}.forget", on_click=workspace().forget, args=(Path(source),))
            if given is None:
                with controls:
                    options = st.session_state[kept] = _controls(key, source)
            with shown:
                _show(key, _summary(source, options, part))
    if is_upload:
        headline.caption(plain(_summary(source, options, part).sentence))
    return options


@st.cache_data(max_entries=64, show_spinner="Reading the data")
def _outcome(question: str, source: str, options: str, part: Part | None) -> Any:
    """Uploads are stored under a hash of their contents, so the name is enough to cache by. Refusals are cached too."""
    parsed = DataOptions.model_validate_json(options)
    questions: dict[str, Callable[[], Any]] = {
        "summary": partial(summarise, source, parsed, part, quick=True),
        "columns": partial(column_names, source, parsed),
        "form": lambda: (is_table(source), has_parts(source)),
    }
    try:
        return questions[question]()
    except InputError as error:
        where = " On this page, that is under Preview and reading options." * (" --" in str(error))
        return InputError(f"{error}{where}")


def _ask(question: str, source: str, options: DataOptions = AS_FOUND, part: Part | None = None) -> Any:
    answer = _outcome(question, source, options.model_dump_json(), part)
    if isinstance(answer, InputError):
        raise answer
    return answer


def _summary(source: str, options: DataOptions, part: Part | None) -> Summary:
    return _ask("summary", source, options, part)


def _controls(key: str, source: str) -> DataOptions:
    table, parts = _ask("form", source)
    formats = [*["part"] * parts, *(_FILE_FORMAT if table else _IMAGE_FORMAT)]
    choices = ["label", *KIND_FIELDS.values()] if table else []
    names = choices + formats
    rows = [st.columns(_ACROSS, vertical_alignment="bottom") for _ in names[::_ACROSS]]
    places = dict(zip(names, itertools.chain(*rows), strict=False))
    values: dict[str, Any] = {}
    # The format comes first, since it decides what the columns are.
    for name in formats:
        with places[name]:
            values[name] = setting_widget(_OPTIONS[name], key)
    columns = _ask("columns", source, DataOptions(**values)) if table else []
    for name in choices:
        with places[name]:
            values[name] = _choose_columns(_OPTIONS[name], key, columns)
    return DataOptions(**values)


def _choose_columns(option: Option, key: str, columns: list[str]) -> Any:
    common: dict[str, Any] = {
        "key": f"{key}.{option.name}",
        "help": option.field.description,
        "persist_state": "session",
    }
    if option.many:
        return st.multiselect(option.title, columns, placeholder="automatic", **common)
    # With None among its choices, a select box would be cleared by the Escape key.
    choices = ["", *columns]
    chosen = st.selectbox(option.title, choices, 0, lambda name: name or "(automatic)", **common)
    return chosen or None


def _show(key: str, summary: Summary) -> None:
    notes(summary.notes)
    if summary.images is not None:
        data = summary.images
        plot(gallery(_tinted(data), _captions(data), columns=4, row_height=120), f"{key}.images")
    else:
        columns, rows = st.tabs(["Columns", "First rows"])
        described = [{"column": row["column"], "read as": _reading(row)} for row in summary.rows]
        columns.dataframe(described, hide_index=True, height=min(248, 38 + 35 * len(described)))
        rows.dataframe(summary.cells, hide_index=True, height=248)


def _reading(row: dict[str, Any]) -> str:
    gaps = f" ({row['missing']:,} missing)" if row["missing"] else ""
    kind = {"number": "", "date": "", "category": "category, ", "label": "label, "}.get(row["kind"], "not used: ")
    return kind + row["read as"] + gaps


def _tinted(data: Dataset) -> list[np.ndarray]:
    """The images, with each class of a mask tinted in a colour of its own."""
    images = as_floats(data.x[:, :3])
    if data.masks is None:
        return list(images)
    masks = data.masks
    colours = np.array([list(bytes.fromhex(colour[1:])) for colour in PALETTE]) / 255
    tint = colours[masks % len(colours)].transpose(0, 3, 1, 2)
    return list(np.where(((masks > 0) & (masks != IGNORE))[:, None], 0.4 * images + 0.6 * tint, images))


def _captions(data: Dataset) -> list[str]:
    if data.y is None:
        return [stem_of(name)[:16] for name in data.names] or [""] * len(data)
    return [data.class_names[number][:16] if data.class_names else f"class {number}" for number in data.y]
