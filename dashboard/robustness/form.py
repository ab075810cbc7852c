"""The form for a new robustness run."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.base.norms import NORM_NAMES, NORMS, Norm
from core.data.sources import is_table
from core.robustness.config import TARGETS, RobustnessConfig
from core.robustness.request import RobustnessRequest
from dashboard.shared.widgets.data_picker import pick_data
from dashboard.shared.widgets.model_picker import pick_model, pick_models
from dashboard.shared.widgets.runs import run_button
from dashboard.shared.widgets.settings import declared, settings_form

NORM_HINTS = {"1": "a few values, a lot", "2": "overall distance", "inf": "every value, a little"}
_TESTS = _DISTANCES, _BUDGETS, _DAMAGE = "The smallest change", "Accuracy at a budget", "Everyday damage"
_USUAL_BUDGETS = {"1": "2, 5, 12", "2": "0.1, 0.25, 0.5", "inf": "1/255, 4/255, 8/255"}
"""Each ends at the budget that is customary for CIFAR-10."""
_TABLE_SETTINGS = ("units", "fixed")
named = partial(declared, RobustnessRequest, key="robustness")


def show() -> None:
    left, right = st.columns(2, gap="medium")
    with right:
        data, data_options = pick_data("robustness.data", part="test")
    with left:
        picker = st.container()
        several = st.toggle("Several models side by side", key="robustness.several", persist_state="session")
        with picker:
            if several:
                default = ["sample:cnn", "sample:cnn-adversarial", "sample:cnn-masked"]
                models, model_options = pick_models("robustness.models", default=default, data=(data, data_options))
            else:
                model, model_options = pick_model("robustness.model", data=(data, data_options))
                models = (model,)

    test = st.radio("What to measure", _TESTS, horizontal=True, key="robustness.test", persist_state="session")
    count, first, size, other = st.columns([2, 2, 3, 3])
    # Each test keeps its own count, since accuracy needs many more inputs than distances do.
    usual, key = (20, "robustness") if test == _DISTANCES else (200, "robustness.accuracy")
    limit = count.number_input(min_value=1, value=usual, placeholder="all", **named("limit", key=key))
    skip = first.number_input(min_value=0, **named("skip"))
    if test == _DAMAGE:
        config = _settings(("seed", "device"), damage=True)
    elif test == _BUDGETS:
        config = _budget_settings(size, other, table=is_table(data, data_options))
    else:
        config = _distance_settings(size, other, table=is_table(data, data_options))
    if not models:
        run_button()
        return
    shared = {"data": data, "limit": limit, "skip": skip, "model_options": model_options, "data_options": data_options}
    run_button(RobustnessRequest(model=models[0], versus=models[1:], config=config, **shared))


def _distance_settings(size: DeltaGenerator, aim: DeltaGenerator, table: bool) -> RobustnessConfig:
    norm = size.selectbox(options=NORMS, index=1, format_func=_norm_label, **named("norm"))
    target = aim.selectbox(
        options=TARGETS, format_func=lambda name: TARGETS.get(name, name), accept_new_options=True, **named("target")
    )
    main = ("preset", "proof", *_TABLE_SETTINGS) if table else ("preset", "proof", "radius", "compare")
    more = ("radius", "compare", "second_order", "batches", "batch_size", "seed", "device")
    return _settings((*main, *more), main, norm=norm, target=target)


def _budget_settings(size: DeltaGenerator, budgets: DeltaGenerator, table: bool) -> RobustnessConfig:
    norm = size.selectbox(options=NORMS, index=2, format_func=_norm_label, **named("norm", key="robustness.budget"))
    usual = "0.1, 0.25, 0.5" if table else _USUAL_BUDGETS[norm]
    eps = budgets.text_input(value=usual, **named("eps", key=f"robustness.{usual}"))
    main = ("proof", *_TABLE_SETTINGS) if table else ("proof",)
    return _settings((*main, "preset", "seed", "device"), main, norm=norm, eps=eps.strip() or usual)


def _settings(shown: Sequence[str], main: Sequence[str] = (), **given: Any) -> RobustnessConfig:
    omitted = set(RobustnessConfig.model_fields) - set(shown)
    return settings_form(RobustnessConfig, "robustness", main, omitted, **given)


def _norm_label(norm: Norm) -> str:
    return f"{NORM_NAMES[norm]}: {NORM_HINTS[norm]}"
