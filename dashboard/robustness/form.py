"""The form for a new robustness run."""

from functools import partial

import streamlit as st

from core.base.norms import NORM_NAMES, NORMS
from core.robustness.config import TARGETS, RobustnessConfig
from core.robustness.request import RobustnessRequest
from dashboard.shared.widgets.data_picker import pick_data
from dashboard.shared.widgets.model_picker import pick_model, pick_models
from dashboard.shared.widgets.runs import run_button
from dashboard.shared.widgets.settings import declared, settings_form

NORM_HINTS = {"1": "a few values, a lot", "2": "overall distance", "inf": "every value, a little"}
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

    count, first, size, aim = st.columns([2, 2, 3, 3])
    limit = count.number_input(min_value=1, value=20, placeholder="all", **named("limit"))
    skip = first.number_input(min_value=0, **named("skip"))
    norm = size.selectbox(
        options=NORMS, index=1, format_func=lambda n: f"{NORM_NAMES[n]}: {NORM_HINTS[n]}", **named("norm")
    )
    target = aim.selectbox(
        options=TARGETS, format_func=lambda name: TARGETS.get(name, name), accept_new_options=True, **named("target")
    )
    config = settings_form(RobustnessConfig, "robustness", ("preset", "radius", "compare"), norm=norm, target=target)
    shared = {"data": data, "limit": limit, "skip": skip, "model_options": model_options, "data_options": data_options}
    run_button(*(RobustnessRequest(model=model, config=config, **shared) for model in models))
