"""The form for a new augmentation run."""

from functools import partial

import streamlit as st

from core.augmentation.config import ARM_TITLES, AugmentConfig
from core.augmentation.needs import needs_of
from core.augmentation.request import AugmentRequest
from dashboard.shared.session import job_queue
from dashboard.shared.widgets.data_picker import choose_data, read_chosen
from dashboard.shared.widgets.runs import run_button
from dashboard.shared.widgets.settings import declared, settings_form

SAMPLES = ["sample:fashion-mnist", "sample:augmentation/synthetic-parts"]
QUICK_IMAGES = 3000
named = partial(declared, AugmentRequest, key="augmentation")


def show() -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        data = choose_data("augmentation.data", samples=SAMPLES, part="train", help=named("data")["help"])
    with right:
        hint = named("test")["help"]
        test = choose_data("augmentation.test", "Test data", default=None, samples=[], part="test", help=hint)
    wide, narrow = st.columns([3, 1])
    usual = AugmentConfig().arms
    arms = wide.multiselect(options=ARM_TITLES, default=usual, format_func=ARM_TITLES.__getitem__, **named("arms"))
    # Half of the Fashion-MNIST sample makes a quick run. Other data is used in full unless the visitor says otherwise.
    quick = QUICK_IMAGES if data.source == SAMPLES[0] else None
    field = declared(AugmentRequest, "limit", f"augmentation.{quick}")
    limit = narrow.number_input(min_value=25, placeholder="all", value=quick, **field)
    main = ("repeats", "epochs", "label_noise", "flip")
    config = settings_form(AugmentConfig, "augmentation", main, arms=tuple(arms) or usual)
    on_gpu = config.device != "cpu" and job_queue().device not in (None, "CPU")
    options = read_chosen([data, test], needs_of(config, on_gpu), limit=limit)
    request = AugmentRequest(
        data=data.source,
        test=test.source or None,
        limit=limit,
        config=config,
        data_options=options.shared,
        test_options=options.others[0],
    )
    run_button(request)
