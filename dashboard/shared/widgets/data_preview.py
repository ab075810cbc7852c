"""How the chosen data were read, and the controls that change it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import streamlit as st

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.entries import stem_of
from core.data.images.levels import as_floats
from core.data.images.masks import IGNORE
from core.data.needs import Needs
from core.data.options import KIND_FIELDS, NO_LABEL, DataOptions, SourceOptions
from core.data.reading import Reading
from core.data.sources import find, has_parts, is_table
from core.data.summary import Summary, column_names, summarise
from core.data.together import Input
from dashboard.shared.charts import gallery
from dashboard.shared.colours import PALETTE
from dashboard.shared.options import Option, options_of
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_choice import ChosenOptions, ChosenSource, kept_options
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.settings import setting_widget
from dashboard.shared.widgets.text import notes, plain

_OPTIONS = {option.name: option for option in options_of(DataOptions)}
_ACROSS = 2
_FILE_FORMAT = ("decimal", "date_order", "separator", "header_row", "encoding", "sheet")
_IMAGE_FORMAT = ("image_labels", "pixel_range")
_LABEL_CHOICES = {"": "(automatic)", NO_LABEL: "(no label)"}
T = TypeVar("T")


def preview(
    chosen: Sequence[ChosenSource], needs: Needs, readings: tuple[Reading, ...], limit: int | None
) -> ChosenOptions:
    """An upload is read at once, so that its faults show before a run. A sample is read only if a fold is open."""
    shown = {one.key: one.fold.container() for one in chosen if one.fold is not None}
    for one in chosen:
        if one.fold is not None:
            with one.fold:
                if one.is_upload:
                    st.button(
                        "Delete this upload", f"{one.key}.forget", on_click=workspace().forget, args=(Path(one.source),)
                    )
                one.keep_own(_own_controls(one, chosen))
    if folds := [one.fold for one in chosen if one.fold is not None]:
        with folds[0]:
            chosen[0].keep_joint(_joint_controls(chosen, readings[0]))
    inputs = _inputs(chosen, limit)
    summaries = _ask(_summaries, tuple(inputs.values()), needs, readings)
    for one, summary in zip(inputs, summaries, strict=True):
        if one.key in shown:
            with shown[one.key]:
                _show(one.key, summary)
        if one.is_upload and one.headline is not None:
            one.headline.caption(plain(summary.sentence))
    return kept_options(chosen)


def _inputs(chosen: Sequence[ChosenSource], limit: int | None = None) -> dict[ChosenSource, Input]:
    """The sources that can be read now, with the options that the run will have for them."""
    shared = kept_options(chosen).shared
    return {
        one: Input(one.source, shared.overridden(one.own_options), one.part, limit)
        for one in chosen
        if one.headline is not None
    }


def _summaries(inputs: tuple[Input, ...], needs: Needs, readings: tuple[Reading, ...]) -> list[Summary]:
    for reading in readings[:-1]:
        with suppress(InputError):
            return summarise(inputs, needs, reading, quick=True)
    return summarise(inputs, needs, readings[-1], quick=True)


def _form(source: str, encoding: str | None) -> tuple[bool, bool]:
    """Whether a source is a table, and whether it has parts."""
    found = find(source, DataOptions(encoding=encoding))
    return is_table(found), has_parts(found)


def _ask(question: Callable[..., T], *arguments: Any) -> T:
    answer = _outcome(repr((question.__name__, arguments)), partial(question, *arguments))
    if isinstance(answer, InputError):
        raise answer
    return answer


@st.cache_data(max_entries=64, show_spinner="Reading the data")
def _outcome(key: str, _work: Callable[[], Any]) -> Any:
    """Uploads are stored under a hash of their contents, so the name is enough to cache by. Refusals are cached too."""
    try:
        return _work()
    except InputError as error:
        if " --" in str(error):
            return InputError(f"{error} On this page, that is under Preview and reading options.")
        return error


def _own_controls(one: ChosenSource, chosen: Sequence[ChosenSource]) -> SourceOptions:
    if one is not chosen[0]:
        st.caption("What is left automatic here follows the first source.")
    try:
        table, parts = _ask(_form, one.source, _inputs(chosen)[one].options.encoding)
        names = [*_FILE_FORMAT] if table else [*_IMAGE_FORMAT, "encoding"]
    except InputError:
        # Such as images whose index has an unclear encoding. The preview reports it.
        names, parts = [*_IMAGE_FORMAT, "encoding"], False
    if parts:
        names.insert(0, "part")
    return SourceOptions(**_grid(names, lambda option: setting_widget(option, one.key)))


def _joint_controls(chosen: Sequence[ChosenSource], reading: Reading) -> DataOptions:
    """The format comes first, since it decides what the columns are."""
    key, inputs = chosen[0].key, list(_inputs(chosen).values())
    if not _ask(_form, inputs[0].source, inputs[0].options.encoding)[0]:
        return DataOptions(**_grid(["image_size"], lambda option: setting_widget(option, key)))
    columns = [name for one in inputs for name in _ask(column_names, one.source, one.options, reading)]
    choose = partial(_choose_columns, key=key, columns=list(dict.fromkeys(columns)))
    return DataOptions(**_grid(["label", *KIND_FIELDS.values()], choose))


def _grid(names: list[str], widget: Callable[[Option], Any]) -> dict[str, Any]:
    values = {}
    for start in range(0, len(names), _ACROSS):
        for name, place in zip(names[start:], st.columns(_ACROSS, vertical_alignment="bottom"), strict=False):
            with place:
                values[name] = widget(_OPTIONS[name])
    return values


def _choose_columns(option: Option, key: str, columns: list[str]) -> Any:
    common: dict[str, Any] = {
        "key": f"{key}.{option.name}",
        "help": option.field.description,
        "persist_state": "session",
    }
    if option.many:
        return st.multiselect(option.title, columns, placeholder="automatic", **common)
    # With None among its choices, a select box would be cleared by the Escape key.
    choices = list(dict.fromkeys([*_LABEL_CHOICES, *columns]))
    return st.selectbox(option.title, choices, 0, lambda name: _LABEL_CHOICES.get(name, name), **common) or None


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
