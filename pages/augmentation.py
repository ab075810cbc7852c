"""Can better patches and labels train a better model?"""

import streamlit as st

from core.augmentation.config import ARM_TITLES, AugmentConfig
from core.augmentation.request import AugmentRequest
from dashboard.topics import AUGMENTATION
from dashboard.widgets.data_picker import pick_data
from dashboard.widgets.page import analysis_page, run_button
from dashboard.widgets.settings import settings_form

SAMPLES = ["sample:fashion-mnist", "sample:augmentation/synthetic-parts"]
FIELDS = AugmentRequest.model_fields | AugmentConfig.model_fields


def named(name: str) -> dict:
    field = FIELDS[name]
    return {"label": field.title, "help": field.description, "key": f"augmentation.{name}", "persist_state": "session"}


def form() -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        data, options = pick_data("augmentation.data", samples=SAMPLES, part="train", help=FIELDS["data"].description)
    with right:
        hint = FIELDS["test"].description
        test, _ = pick_data(
            "augmentation.test", "Test data", default=None, samples=[], options=options, part="test", help=hint
        )
    wide, narrow = st.columns([3, 1])
    usual = AugmentConfig().arms
    arms = wide.multiselect(options=ARM_TITLES, default=usual, format_func=ARM_TITLES.__getitem__, **named("arms"))
    limit = narrow.number_input(min_value=25, placeholder="all", value=None, **named("limit"))
    main = ("repeats", "epochs", "label_noise", "flip")
    config = settings_form(AugmentConfig, "augmentation", main, arms=tuple(arms) or usual)
    run_button(AugmentRequest(data=data, test=test or None, limit=limit, config=config, data_options=options))


analysis_page(AUGMENTATION, form)
