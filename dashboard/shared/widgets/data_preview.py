"""How the chosen data were read, and the controls that change it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
from core.data.options import AS_FOUND, KIND_FIELDS, NO_LABEL, DataOptions, SourceOptions
from core.data.reading import Reading
from core.data.summary import Summary, column_names
from core.data.together import Input
from dashboard.shared.charts import gallery
from dashboard.shared.colours import PALETTE
from dashboard.shared.previews import form_of, read_summaries
from dashboard.shared.session import outside_the_server, workspace
from dashboard.shared.widgets import sources
from dashboard.shared.widgets.data_choice import ChosenSource
from dashboard.shared.widgets.figures import plot
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.text import notes, plain
from dashboard.shared.widgets.uploads import delete_button

_FILE_FORMAT = ("decimal", "date_order", "separator", "header_row", "encoding", "sheet")
_IMAGE_FORMAT = ("image_labels", "pixel_range")
T = TypeVar("T")


def preview(
    form: Form, chosen: Sequence[ChosenSource], needs: Needs, readings: tuple[Reading, ...], limit: int | None
) -> dict[str, Summary]:
    """The visitor's file is read at once, so that its faults show before a run. A sample only for a preview."""
    first, readable = chosen[0], [one for one in chosen if one.headline is not None]
    places = {one: one.fold.container() for one in readable if one.fold is not None}
    own = {one: _own_controls(form, one, first) for one in chosen}
    inputs = {one: Input(one.source, own[first].overridden(own[one]), one.part, limit) for one in readable}
    joint = AS_FOUND
    with form.checking(first.name):
        joint = _joint_controls(form, first, inputs, readings[0])
    shared = joint.overridden(own[first])
    form.give_settings(shared)
    sources.note_options(first.source, shared)
    for one in chosen[1:]:
        form.give_settings(own[one], one.name)
    inputs = {one: replace(given, options=shared.overridden(own[one])) for one, given in inputs.items()}
    summaries = _read(form, inputs, needs, readings)
    for one, summary in summaries.items():
        if one.shows_preview:
            with places[one]:
                _show(form.draft.key(one.name), summary)
        if sources.is_own(one.source) and one.headline is not None:
            one.headline.caption(plain(summary.sentence))
        if summary.length < one.fewest:
            form.refuse(one.name, f"A run needs at least {one.fewest} examples here, and this has {summary.length}.")
    for one in places:
        if Path(one.source) in workspace().uploads("data") and one.fold is not None:
            with one.fold:
                delete_button(Path(one.source), "Delete this upload", form.draft.key(one.name), form.draft.forget)
    return {one.name: summary for one, summary in summaries.items()}


def _read(
    form: Form, inputs: dict[ChosenSource, Input], needs: Needs, readings: tuple[Reading, ...]
) -> dict[ChosenSource, Summary]:
    """A fault is shown beside the first source with which the reading fails."""
    try:
        return dict(zip(inputs, _ask(read_summaries, tuple(inputs.values()), needs, readings), strict=True))
    except InputError:
        for count, one in enumerate(inputs, 1):
            with form.checking(one.name):
                _ask(read_summaries, tuple(inputs.values())[:count], needs, readings)
                continue
            break
    return {}


def _ask(question: Callable[..., T], *arguments: Any) -> T:
    answer = _outcome(repr((question.__name__, arguments)), partial(question, *arguments))
    if isinstance(answer, InputError):
        raise answer
    return answer


@st.cache_data(max_entries=64, ttl=600, show_spinner="Reading the data")
def _outcome(key: str, _work: Callable[[], Any]) -> Any:
    """Refusals are cached too. Uploads never change under their name, but a file from the command line can."""
    try:
        return outside_the_server(_work)
    except InputError as error:
        return InputError(str(error))


def _own_controls(form: Form, one: ChosenSource, first: ChosenSource) -> DataOptions:
    """How one source was saved."""
    if one.fold is None:
        return AS_FOUND
    inner = form.nested(SourceOptions, f"{one.name}.{one.source}", one.opened_options)
    with one.fold:
        if one is not first:
            st.caption("What is left automatic here follows the first source.")
        try:
            encoding = form.draft.entries.get(f"{one.name}.{one.source}.encoding", one.opened_options.encoding)
            table, parts = _ask(form_of, one.source, encoding or None)
            names = [*_FILE_FORMAT] if table else [*_IMAGE_FORMAT, "encoding"]
        except InputError:
            # Such as images whose index has an unclear encoding. The preview reports it.
            names, parts = [*_IMAGE_FORMAT, "encoding"], False
        if parts:
            names.insert(0, "part")
        inner.row(*dict.fromkeys([*names, *inner.set_on_opening()]))
    return AS_FOUND.overridden(inner.read(SourceOptions))


def _joint_controls(
    form: Form, first: ChosenSource, inputs: dict[ChosenSource, Input], reading: Reading
) -> DataOptions:
    """What the columns mean and the size of images. They stand with the first source, and hold for all."""
    if first.fold is None:
        return AS_FOUND
    inner = form.nested(DataOptions, f"{first.name}.{first.source}.joint", first.opened_options)
    with first.fold:
        if _ask(form_of, first.source, inputs[first].options.encoding)[0]:
            found = [_ask(column_names, one.source, one.options, reading) for one in inputs.values()]
            columns = {name: name for names in found for name in names}
            special: dict[str, Any] = {
                name: {"titles": columns, "placeholder": "automatic"} for name in KIND_FIELDS.values()
            }
            inner.row("label", *special, label={"titles": {NO_LABEL: "(no label)", **columns}}, **special)
        else:
            inner.row("image_size")
        further = [name for name in inner.set_on_opening() if name not in {*inner.values, *SourceOptions.model_fields}]
        inner.row(*further)
    return inner.read(DataOptions)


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
        return [stem_of(name) for name in data.names] or [""] * len(data)
    return [data.class_names[number] if data.class_names else f"class {number}" for number in data.y]
