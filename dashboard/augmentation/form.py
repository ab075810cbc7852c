"""The form for a new augmentation run."""

import streamlit as st

from core.augmentation.config import ARM_TITLES, USUAL_ARMS, Arm, AugmentConfig
from core.augmentation.needs import needs_of
from core.augmentation.request import AugmentRequest
from core.data.needs import TO_CLASSIFY
from dashboard.shared.session import job_queue
from dashboard.shared.widgets.data_picker import choose_data, read_chosen
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_picker import pick_model

SAMPLES = ["sample:fashion-mnist", "sample:flowers", "sample:augmentation/synthetic-parts"]
QUICK_IMAGES = 3000
_TASKS = _COMPARE, _IMPROVE, _HARDEN = "Compare ways of training", "Improve my model", "Harden my model"


def show(form: Form) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        data = choose_data(form, "data", samples=SAMPLES, part="train", role="data")
    with right:
        test = choose_data(form, "test", default=None, samples=[], part="test")
    task = form.choose_task("What to do", _TASKS, _opened_task(form))
    # An encoder may be a folder, which a visitor must not name on the server.
    omitted = ["encoder"]
    if task != _COMPARE:
        pick_model(form, "from_", role="model")
        omitted += ["network", "width"]
    # Half of the Fashion-MNIST sample makes a quick comparison. Other data is used in full.
    quick = QUICK_IMAGES if data.source == SAMPLES[0] and task == _COMPARE else None
    limit: dict = {"default": quick, "per_task": True, "placeholder": "all"}
    if task == _HARDEN:
        _hardening(form, limit)
    else:
        wide, narrow = st.columns([3, 1])
        with wide:
            _recipes(form, task)
        with narrow:
            form.setting("limit", **limit)
        each = {"per_task": True}
        form.row("repeats", "epochs", "label_noise", "flip", repeats=each, epochs=each, label_noise=each)
        form.advanced(AugmentConfig, omitted if task == _COMPARE else [*omitted, "harden", "damage"])
    config = form.read(AugmentConfig)
    on_gpu = config.device != "cpu" and job_queue().device not in (None, "CPU")
    needs = needs_of(config, on_gpu) if task == _COMPARE else TO_CLASSIFY
    read_chosen(form, [data, test], needs, limit=form.read(AugmentRequest).limit)
    form.run_button()


def _opened_task(form: Form) -> str | None:
    opened = form.draft.opened
    if not isinstance(opened, AugmentRequest):
        return None
    if not opened.from_:
        return _COMPARE
    return _HARDEN if opened.config.hardens else _IMPROVE


def _recipes(form: Form, task: str) -> None:
    """A command may leave the recipes open. The form shows those that it ran, and never runs none."""
    left_open: tuple[Arm, ...] = ()
    opened = form.draft.opened
    if isinstance(opened, AugmentRequest) and not opened.config.arms and task == _opened_task(form):
        left_open = opened.config.settled(has_start=task != _COMPARE).arms
    usual = USUAL_ARMS if task == _COMPARE else ("best",)
    chosen = form.setting("arms", usual, titles=ARM_TITLES, per_task=True, if_empty=left_open)
    if not chosen:
        form.refuse("arms", "Choose at least 1.")
    elif tuple(chosen) == left_open:
        form.give(arms=())


def _hardening(form: Form, limit: dict) -> None:
    budget = {"default": 8 / 255, "per_task": True, "placeholder": "none"}
    form.row("harden", "damage", "limit", "epochs", harden=budget, limit=limit, epochs={"per_task": True})
    hint = "Train with the improved recipe first, and harden on the labels as its teacher corrects them."
    corrects = form.draft.toggle(
        "corrects", "Correct labels first", bool(form.opened("arms", per_task=True)), help=hint
    )
    form.give(arms=("best",) if corrects else ())
    form.advanced(("flip", "seed", "device"))
    if not form.values["harden"] and not form.values["damage"]:
        form.refuse("harden", "Give a budget, or harden against damage.")
