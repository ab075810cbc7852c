"""The card of a chosen model. PyTorch is imported only when one is drawn."""

import math
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from core.data.options import DataOptions
from core.models.options import ModelOptions
from dashboard.shared.remedies import MODEL_FOLD
from dashboard.shared.widgets.text import notes, plain, problem, showing_errors

if TYPE_CHECKING:
    from core.models.card import ModelCard

ChosenData = tuple[str, DataOptions]

_MOST_VALUES = 2**25
"""Enough for the whole test sets of MNIST and CIFAR."""
_PATIENCE_SECONDS = 3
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
    from core.models.pairing import load_pair

    parsed = ModelOptions.model_validate_json(options), DataOptions.model_validate_json(data_options)
    return load_pair(source, data, *parsed, part="test", limit=1)[0].class_names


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
    """The card, and the images (N, H, W, C) of its predictions."""
    from core.models.card import model_card
    from core.models.load import load_model
    from core.models.pairing import load_pair, match_data, read_for

    options = ModelOptions.model_validate_json(options_json)
    if data is None:
        return model_card(load_model(source, options)), None
    data_options = DataOptions.model_validate_json(data[1])
    model, _ = load_pair(source, data[0], options, data_options, part="test", limit=1)
    examples = read_for(model, data[0], data_options, "test", _MOST_VALUES // math.prod(model.input_shape))
    card = model_card(model, match_data(model, examples), _PATIENCE_SECONDS)
    shown = examples.take(slice(len(card.predictions)))
    return card, shown.tensor().permute(0, 2, 3, 1).numpy() if shown.is_images and shown.shape[0] in (1, 3) else None
