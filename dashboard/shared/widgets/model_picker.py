"""Choosing models: samples, the visitor's uploads, what their runs made, or a name on the hub."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import streamlit as st

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX
from core.models.options import AS_SAVED, HUB_PREFIX, ModelOptions
from core.models.sources import format_of, hub_name, is_native_classifier, model_file, model_files, sample_classifiers
from dashboard.shared.names import run_names
from dashboard.shared.options import PER_MODEL, options_of
from dashboard.shared.remedies import MODEL_FOLD
from dashboard.shared.session import may_trust, workspace
from dashboard.shared.widgets import sources
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_card import ChosenData, show_card
from dashboard.shared.widgets.text import plain
from dashboard.shared.widgets.uploads import upload, upload_titles

_ON_THE_HUB = (f"{HUB_PREFIX}resnet18.a1_in1k", "microsoft/resnet-50", "google/vit-base-patch16-224")
_CHOICE_HELP = "A sample, an upload, or a model that one of your runs made. Or type a name on the Hugging Face hub."
_UPLOAD_HELP = (
    "ONNX, safetensors, a PyTorch checkpoint or Keras. Choose the files that it needs together with it: "
    "its .data file, its my_net.py, or its config.json and preprocessor_config.json."
)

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
    """The model that the request calls `name`, and its options. With `data`, the card shows how it does on them.

    default: "" makes the visitor choose, where no sample would do.
    """
    place = st.container(gap="xsmall")
    if arrived := _upload(form, "Upload a model", name):
        form.draft.replace(name, arrived[0])
    opened, usual = sources.opened_sources(form, name), sources.usual(form, name, role)
    choices = sources.also_listing(_choices({} if default else {"": "None chosen"}), [*opened, usual])
    start = next(iter(opened), usual if usual in choices or _may_fetch(usual) else default)
    with place:
        source = form.draft.select(name, label, choices, start, help=_CHOICE_HELP, accept_new_options=True)
        form.leave_room(name, label)
    _require_offered([source], choices)
    form.give(**{name: source})
    if not source:
        form.refuse(name, "Upload or choose a model.")
        return source, AS_SAVED
    sources.note_choice(form, role, source, changed=source != start)
    return source, _details(form, name, [source], [name], choices, data, open_card=bool(arrived))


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
    """Several models, and options in which each has its own.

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
    return chosen, _details(form, name, models, [name, *further], choices, data, open_card=False)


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
    return {**choices, **{name: name for name in _ON_THE_HUB}, **also}


def _made(files: list[Path]) -> list[Path]:
    return [file for file in files if is_native_classifier(file)]


def _may_fetch(source: str) -> bool:
    """On a shared server, any other name could be one of its owner's private models, or fill its disk."""
    name = hub_name(source)
    return name is not None and (may_trust() or name.startswith(HUB_PREFIX))


def _require_offered(chosen: Sequence[str], choices: Mapping[str, str]) -> None:
    """What is typed may only name a model on the hub, never a path on the server."""
    if not all(source in choices or _may_fetch(source) for source in chosen):
        kind = "a name on the hub" if may_trust() else "a timm name"
        raise InputError(f"Choose a model from the list, upload one, or type {kind} such as {_ON_THE_HUB[0]}.")


def _details(
    form: Form,
    name: str,
    models: Sequence[str],
    fields: Sequence[str],
    choices: Mapping[str, str],
    data: ChosenData | None,
    *,
    open_card: bool,
) -> ModelOptions:
    """Each model's options, and the card. `fields` are the request's options that name these models."""
    opened = _opened_options(form, fields)
    if models:
        with st.expander(MODEL_FOLD, type="compact"):
            titles = [plain(choices.get(source, source)) for source in models]
            for source, place in zip(models, st.tabs(titles) if models[1:] else [st.container()], strict=True):
                with place:
                    form.models[source] = _options(form, name, source, opened.get(source))
    options = _together(form.models)
    form.give(**{option.name: option.value_in(options) for option in options_of(ModelOptions)})
    form.give(**{PER_MODEL: options.options_for})
    for source in filter(sources.is_own, models):
        with form.checking(name):
            format_of(model_file(source))
    if open_card:
        form.draft.replace(f"{name}.card", True)
    hint = "Its layers and classes, and how it does on the data."
    if models and form.draft.toggle(f"{name}.card", "Model card", False, help=hint) and form.is_sound:
        shown = models[0]
        if len(models) > 1:
            shown = st.selectbox("Card of", models, format_func=lambda source: choices.get(source, source))
        show_card(shown, options.of(shown), data)
    return options


def _opened_options(form: Form, fields: Sequence[str]) -> dict[str, ModelOptions]:
    """By source, what the run that the form opened on said about each of its models."""
    said = getattr(form.draft.opened, "model_options", AS_SAVED)
    values = [form.opened(field) or () for field in fields]
    as_typed = [source for value in values for source in ([value] if isinstance(value, str) else value)]
    return dict(zip(sources.opened_sources(form, *fields), map(said.of, as_typed), strict=True))


def _options(form: Form, name: str, source: str, opened: ModelOptions | None) -> ModelOptions:
    """Settings, and trust above all, belong to this very file and must not pass to the next that is chosen."""
    start = opened or sources.usual_options(form, source, AS_SAVED)
    inner = form.nested(ModelOptions, f"{name}.{source}", start)
    if sources.is_own(source):
        inner.row(*(option for option in inner.options if option not in ("classes", "trust")))
    else:
        # Samples and models on the hub know their own preprocessing.
        inner.row(*(option for option in inner.set_on_opening() if option not in ("classes", "trust")))
    inner.setting("classes", placeholder="automatic, or such as cat=3, dog=5")
    if sources.is_own(source) and may_trust():
        inner.setting("trust")
    options = inner.read(ModelOptions)
    sources.note_options(source, options)
    return options


def _together(models: Mapping[str, ModelOptions]) -> ModelOptions:
    if len(set(models.values())) == 1:
        return next(iter(models.values()))
    return ModelOptions(options_for={source: own for source, own in models.items() if own != AS_SAVED})
