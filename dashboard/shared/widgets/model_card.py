"""The card of a chosen model."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from core.data.options import DataOptions
from core.models.options import ModelOptions
from dashboard.shared.remedies import MODEL_FOLD
from dashboard.shared.session import outside_the_server
from dashboard.shared.widgets.text import notes, plain, problem, showing_errors

if TYPE_CHECKING:
    from core.models.card import ModelCard

ChosenData = tuple[str, DataOptions]

_THUMBNAIL = 72


def show_card(source: str, options: ModelOptions, data: ChosenData | None) -> None:
    with showing_errors():
        card, images = _card(source, options.model_dump_json(), data and (data[0], data[1].model_dump_json()))
        if card.warning:
            problem(card.warning)
        if card.caveat:
            st.markdown(plain(card.caveat))
        st.markdown("  \n".join(f"**{name}:** {plain(value)}" for name, value in card.facts().items()))
        notes(card.notes)
        _show_predictions(card, images)
        with st.expander("Which output each class is", expanded=bool(card.warning), type="compact"):
            st.caption(f"To change this, fill in Classes under {MODEL_FOLD}.")
            columns: dict = {
                "accuracy": st.column_config.NumberColumn(format="percent"),
                "mostly_answered": "mostly answered",
            }
            st.dataframe(card.outputs, height=240, column_config=columns)
        if card.layers:
            with st.expander("Layers", type="compact"):
                st.dataframe(card.layers, height=240)


def class_names(source: str, options: ModelOptions, data: ChosenData) -> tuple[str, ...]:
    """What a run on these data will call the model's classes."""
    return _class_names(source, options.model_dump_json(), data[0], data[1].model_dump_json())


@st.cache_data(max_entries=32, show_spinner="Reading the model")
def _class_names(source: str, options: str, data: str, data_options: str) -> tuple[str, ...]:
    from dashboard.shared.previews import read_class_names

    return outside_the_server(partial(read_class_names, source, options, data, data_options))


def _show_predictions(card: "ModelCard", images: np.ndarray | None) -> None:
    if images is None:
        if card.predictions:
            st.dataframe(
                card.predictions, column_config={"confidence": st.column_config.NumberColumn(format="percent")}
            )
        return
    with st.container(horizontal=True):
        for row, image in zip(card.predictions, images, strict=True):
            truth = f", really {row['label']}" if row.get("label", row["predicted"]) != row["predicted"] else ""
            st.image(
                image, plain(f"{row['predicted']} ({row['confidence']:.0%}){truth}"), _THUMBNAIL, output_format="PNG"
            )


@st.cache_data(max_entries=32, show_spinner="Reading the model")
def _card(source: str, options_json: str, data: tuple[str, str] | None) -> "tuple[ModelCard, np.ndarray | None]":
    from dashboard.shared.previews import read_card

    return outside_the_server(partial(read_card, source, options_json, data))
