"""Choosing models: samples, the visitor's uploads, what their runs made, or a name on the hub."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import streamlit as st

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX
from core.models.options import AS_SAVED, HUB_PREFIX, ModelOptions
from core.models.sources import format_of, hub_name, is_native_classifier, model_files, sample_classifiers
from dashboard.shared.names import run_names
from dashboard.shared.remedies import MODEL_FOLD
from dashboard.shared.session import may_trust, workspace
from dashboard.shared.widgets import sources
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_card import ChosenData, show_card
from dashboard.shared.widgets.uploads import upload, upload_titles

_HUB_EXAMPLE = f"{HUB_PREFIX}resnet18.a1_in1k"
_CHOICE_HELP = f"A sample, an upload, or a model that one of your runs made. Or type a timm name, as in {_HUB_EXAMPLE}."
_UPLOAD_HELP = "ONNX, safetensors or a PyTorch checkpoint. Choose its .data file or its my_net.py together with it."

_samples = cache(sample_classifiers)


def pick_model(
    form: Form,
    name: str,
    *,
    default: str = f"{SAMPLE_PREFIX}cnn",
    data: ChosenData | None = None,
    label: str = "Model",
    role: sources.Role | None = None,
) -> tuple[str, ModelOptions]:
    """The model that the request calls `name`, and its options. With `data`, the card shows how it does on them."""
    place = st.container(gap="xsmall")
    if arrived := _upload(form, "Upload a model", name):
        form.draft.replace(name, arrived[0])
    opened, usual = sources.opened_sources(form, name), sources.usual(form, name, role)
    choices = sources.also_listing(_choices({}), [*opened, usual])
    start = next(iter(opened), usual if usual in choices or hub_name(usual) else default)
    with place:
        source = form.draft.select(name, label, choices, start, help=_CHOICE_HELP, accept_new_options=True)
        form.leave_room(name, label)
    _require_offered([source], choices)
    form.give(**{name: source})
    sources.note_choice(form, role, source, changed=source != start)
    return source, _details(form, name, [source], opened, choices, data, open_card=bool(arrived))


def pick_models(
    form: Form,
    name: str,
    *further: str,
    default: Sequence[str] = (),
    data: ChosenData | None = None,
    label: str = "Models",
    also: Mapping[str, str] | None = None,
    arrived: Sequence[str] = (),
    role: sources.Role | None = None,
) -> tuple[tuple[str, ...], ModelOptions]:
    """Several models, which share their options.

    further: more of the request's options, whose models are listed together with those of `name`.
    also: sources that are not models, with their labels. `arrived` are those of them that were just uploaded.
    """
    place, entry = st.container(gap="xsmall"), f"{name}.several"
    opened, usual = sources.opened_sources(form, name, *further), sources.usual(form, entry, role)
    start = opened or ([usual] if sources.is_own(usual) else default)
    if arrived := [*arrived, *_upload(form, "Upload models", entry)]:
        form.draft.replace(entry, _with_newcomers(form.draft.entries.get(entry), start, arrived))
    choices = sources.also_listing(_choices(also or {}), [*opened, usual])
    with place:
        chosen = form.draft.select_many(entry, label, choices, start, help=_CHOICE_HELP, accept_new_options=True)
        form.leave_room(name, label)
    _require_offered(chosen, choices)
    form.give(**{name: chosen})
    if chosen:
        sources.note_choice(form, role, chosen[0], changed=False)
    models = [source for source in chosen if source not in (also or {})]
    return chosen, _details(form, name, models, opened, choices, data, open_card=False)


def _with_newcomers(entered: Sequence[str] | None, start: Sequence[str], arrived: Sequence[str]) -> tuple[str, ...]:
    """A newcomer replaces a file of its name, and the samples that were there to begin with."""
    kept = [source for source in start if not source.startswith(SAMPLE_PREFIX)] if entered is None else entered
    replaced = {Path(source).name for source in arrived}
    return (*(source for source in kept if Path(source).name not in replaced), *arrived)


def _upload(form: Form, label: str, entry: str) -> list[str]:
    stored = upload(label, "models", form.draft.key(entry), help=_UPLOAD_HELP)
    return [str(file) for file in model_files(stored)] if stored else []


def _choices(also: Mapping[str, str]) -> dict[str, str]:
    """Source -> label. The labels differ, because Streamlit tells options apart by them."""
    choices = upload_titles([file for stored in workspace().uploads("models") for file in model_files(stored)])
    made = {run: files for run in workspace().runs() if (files := _made(run.files))}
    for run, name in run_names(list(made)).items():
        choices |= {str(file): f"{file.stem}, from {name}" for file in made[run]}
    choices |= {source: f"Sample: {source.removeprefix(SAMPLE_PREFIX)}" for source in _samples()}
    return {**choices, _HUB_EXAMPLE: _HUB_EXAMPLE, **also}


def _made(files: list[Path]) -> list[Path]:
    return [file for file in files if is_native_classifier(file)]


def _require_offered(chosen: Sequence[str], choices: Mapping[str, str]) -> None:
    """What is typed may only name a model on the hub, never a path on the server."""
    if not all(source in choices or hub_name(source) for source in chosen):
        raise InputError(f"Choose a model from the list, or type a timm name such as {_HUB_EXAMPLE}.")


def _details(
    form: Form,
    name: str,
    models: Sequence[str],
    opened: Sequence[str],
    choices: Mapping[str, str],
    data: ChosenData | None,
    *,
    open_card: bool,
) -> ModelOptions:
    """The options of uploaded files, and the card. Samples and hub models know their own preprocessing."""
    files = [source for source in models if sources.is_own(source)]
    # Settings, and trust above all, belong to these very files and must not pass to the next that is chosen.
    if set(files) <= set(opened):
        start = form.opened_settings(ModelOptions)
    else:
        start = sources.usual_options(form, repr(files), AS_SAVED)
    options = _options(form, name, files, start) if files else AS_SAVED
    form.give_settings(options)
    for file in files:
        with form.checking(name):
            format_of(Path(file))
    if open_card:
        form.draft.replace(f"{name}.card", True)
    hint = "Its layers and classes, and how it does on the data."
    if models and form.draft.toggle(f"{name}.card", "Model card", False, help=hint) and form.is_sound:
        shown = models[0]
        if len(models) > 1:
            shown = st.selectbox("Card of", models, format_func=lambda source: choices.get(source, source))
        show_card(shown, options, data)
    return options


def _options(form: Form, name: str, files: Sequence[str], start: ModelOptions) -> ModelOptions:
    inner = form.nested(ModelOptions, f"{name}.{files}", start)
    with st.expander(MODEL_FOLD, type="compact"):
        inner.row(*(option for option in inner.options if option != "trust" or may_trust()))
    options = inner.read(ModelOptions)
    sources.note_options(repr(files), options)
    return options
