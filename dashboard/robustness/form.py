"""The form for a new robustness run."""

from typing import Any

import streamlit as st

from core.base.norms import NORM_NAMES
from core.data.options import DataOptions
from core.data.sources import is_table
from core.models.options import ModelOptions
from core.robustness.config import TARGETS, RobustnessConfig
from core.robustness.request import RobustnessRequest
from core.robustness.targets import named_class
from dashboard.shared.widgets.data_picker import pick_data
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_card import class_names
from dashboard.shared.widgets.model_picker import pick_model, pick_models

NORM_HINTS = {"1": "a few values, a lot", "2": "overall distance", "inf": "every value, a little"}
_NORM_TITLES = {norm: f"{name}: {NORM_HINTS[norm]}" for norm, name in NORM_NAMES.items()}
_TESTS = _DISTANCES, _BUDGETS, _DAMAGE = "The smallest change", "Accuracy at a budget", "Everyday damage"
_USUAL_BUDGETS = {"1": (2, 5, 12), "2": (0.1, 0.25, 0.5), "inf": (1 / 255, 4 / 255, 8 / 255)}
"""Each ends at the budget that is customary for CIFAR-10."""
_TABLE_SETTINGS = ("units", "fixed")
_FOR_ACCURACY: dict[str, Any] = {"default": 200, "per_task": True, "placeholder": "all"}
"""Accuracy needs many more inputs than distances do."""


def show(form: Form) -> None:
    left, right = st.columns(2, gap="medium")
    with right:
        data = pick_data(form, part="test")
    table = False
    with form.checking("data"):
        table = form.is_sound and is_table(*data)
    with left:
        models, options = _pick_models(form, data)
    test = form.choose_task("What to measure", _TESTS, _opened_test(form))
    if test == _DAMAGE:
        form.row("limit", "skip", limit=_FOR_ACCURACY)
        form.give(damage=True)
        form.advanced(("seed", "device"))
        if table:
            form.refuse("data", f"Everyday damage is done to images. For a table, choose “{_BUDGETS}”.")
    elif test == _BUDGETS:
        _budget_settings(form, table)
    else:
        _distance_settings(form, table)
        _check_target(form, models, options, data)
    form.run_button()


def _opened_test(form: Form) -> str | None:
    opened = form.draft.opened
    if not isinstance(opened, RobustnessRequest):
        return None
    if opened.config.eps:
        return _BUDGETS
    return _DAMAGE if opened.config.damage else _DISTANCES


def _pick_models(form: Form, data: tuple[str, DataOptions]) -> tuple[tuple[str, ...], ModelOptions]:
    picker = st.container()
    several = form.draft.toggle("several", "Several models side by side", bool(form.opened("versus")))
    with picker:
        if not several:
            model, options = pick_model(form, "model", data=data, role="model")
            return (model,), options
        default = ["sample:cnn", "sample:cnn-adversarial", "sample:cnn-masked"]
        models, options = pick_models(form, "model", "versus", default=default, data=data, label="Models", role="model")
    form.give(model=models[0] if models else "", versus=models[1:])
    if not models:
        form.refuse("model", "Choose at least one model.")
    return models, options


def _distance_settings(form: Form, table: bool) -> None:
    form.row(
        "limit",
        "skip",
        "norm",
        "target",
        limit={"default": 20, "per_task": True, "placeholder": "all"},
        norm={"titles": _NORM_TITLES, "per_task": True},
        target={"titles": TARGETS, "accept_new_options": True},
    )
    form.row("preset", "proof", *(_TABLE_SETTINGS if table else ("radius", "compare")))
    form.advanced(("radius", "compare", "second_order", "batches", "batch_size", "seed", "device"))


def _budget_settings(form: Form, table: bool) -> None:
    with st.grid(4):
        form.setting("limit", **_FOR_ACCURACY)
        form.setting("skip")
        norm = form.setting("norm", "inf", titles=_NORM_TITLES, per_task=True)
        usual = _USUAL_BUDGETS["2" if table else norm]
        if not form.setting("eps", usual, per_task=True):
            form.refuse("eps", "Give at least one budget.")
    form.row("proof", *(_TABLE_SETTINGS if table else ()))
    form.advanced(("preset", "seed", "device"))


def _check_target(form: Form, models: tuple[str, ...], options: ModelOptions, data: tuple[str, DataOptions]) -> None:
    target = form.read(RobustnessConfig).target
    if target not in TARGETS and form.is_sound:
        with form.checking("target"):
            for model in models:
                named_class(target, class_names(model, options, data))
