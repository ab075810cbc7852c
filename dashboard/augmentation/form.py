"""The form for a new augmentation run."""

import streamlit as st

from core.augmentation.config import ARM_TITLES, AugmentConfig
from core.augmentation.needs import needs_of
from core.augmentation.request import AugmentRequest
from dashboard.shared.session import job_queue
from dashboard.shared.widgets.data_picker import choose_data, read_chosen
from dashboard.shared.widgets.form import Form

SAMPLES = ["sample:fashion-mnist", "sample:augmentation/synthetic-parts"]
QUICK_IMAGES = 3000


def show(form: Form) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        data = choose_data(form, "data", samples=SAMPLES, part="train", role="data")
    with right:
        test = choose_data(form, "test", default=None, samples=[], part="test")
    wide, narrow = st.columns([3, 1])
    with wide:
        form.setting("arms", titles=ARM_TITLES)
    with narrow:
        # Half of the Fashion-MNIST sample makes a quick run. Other data is used in full.
        form.setting("limit", QUICK_IMAGES if data.source == SAMPLES[0] else None, placeholder="all")
    form.row("repeats", "epochs", "label_noise", "flip")
    form.advanced(AugmentConfig)
    config = form.read(AugmentConfig)
    on_gpu = config.device != "cpu" and job_queue().device not in (None, "CPU")
    read_chosen(form, [data, test], needs_of(config, on_gpu), limit=form.read(AugmentRequest).limit)
    form.run_button()
