"""Choosing models: samples, the visitor's uploads, what their runs made, or a name on the hub."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import streamlit as st

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX
from core.models.options import AS_SAVED, HUB_PREFIX, ModelOptions
from core.models.sources import format_of, hub_name, is_native_classifier, model_files, sample_classifiers
from dashboard.shared.options import build, options_of
from dashboard.shared.session import may_trust, workspace
from dashboard.shared.widgets.model_card import ChosenData, show_card
from dashboard.shared.widgets.settings import setting_widget
from dashboard.shared.widgets.text import showing_errors
from dashboard.shared.widgets.uploads import upload

_HUB_EXAMPLE = f"{HUB_PREFIX}resnet18.a1_in1k"
_CHOICE_HELP = f"A sample, an upload, or a model that one of your runs made. Or type a timm name, as in {_HUB_EXAMPLE}."
_UPLOAD_HELP = "ONNX, safetensors or a PyTorch checkpoint. Choose its .data file or its my_net.py together with it."

_samples = cache(sample_classifiers)


def pick_model(
    key: str, *, default: str = f"{SAMPLE_PREFIX}cnn", data: ChosenData | None = None, label: str = "Model"
) -> tuple[str, ModelOptions]:
    """A source for `load_model`, and its options. With `data`, the card shows how the model does on them."""
    place = st.container()
    arrived = _upload("Upload a model", key)
    choices = _choices({})
    st.session_state[key] = arrived[0] if arrived else st.session_state.get(key) or default
    source = place.selectbox(label, choices, **_listing(key, choices))
    _require_offered([source], choices)
    return source, _details(key, [source], choices, data, opened=bool(arrived))


def pick_models(
    key: str,
    *,
    default: Sequence[str] = (),
    data: ChosenData | None = None,
    label: str = "Models",
    also: Mapping[str, str] | None = None,
) -> tuple[tuple[str, ...], ModelOptions]:
    """Several models, which share their options. `also` adds sources that are not models, with their labels."""
    place = st.container()
    arrived = _upload("Upload models", key)
    choices = _choices(also or {})
    kept = list(st.session_state.get(key, default))
    # Someone who uploads their own models no longer wants the samples that were there to begin with.
    st.session_state[key] = list(dict.fromkeys([*([] if arrived and kept == list(default) else kept), *arrived]))
    sources = place.multiselect(label, choices, **_listing(key, choices))
    _require_offered(sources, choices)
    models = [source for source in sources if source not in (also or {})]
    return tuple(sources), _details(key, models, choices, data, opened=False)


def _upload(label: str, key: str) -> list[str]:
    stored = upload(label, "models", f"{key}.upload", help=_UPLOAD_HELP)
    return [str(file) for file in model_files(stored)] if stored else []


def _choices(also: Mapping[str, str]) -> dict[str, str]:
    """Source -> label. The labels differ, because Streamlit tells options apart by them."""
    found = [
        (str(file), f"Yours: {file.name}") for stored in workspace().uploads("models") for file in model_files(stored)
    ]
    found += [(str(file), f"{file.stem}, from {run.title}") for run in workspace().runs() for file in _made(run.files)]
    found += [(source, f"Sample: {source.removeprefix(SAMPLE_PREFIX)}") for source in _samples()]
    choices: dict[str, str] = {}
    # Oldest first, so that a newcomer of the same name does not change an older one's label.
    for source, label in reversed([*found, (_HUB_EXAMPLE, _HUB_EXAMPLE), *also.items()]):
        twins = sum(other == label or other.startswith(f"{label} (") for other in choices.values())
        choices[source] = f"{label} ({twins + 1})" if twins else label
    return dict(reversed(choices.items()))


def _made(files: list[Path]) -> list[Path]:
    return [file for file in files if is_native_classifier(file)]


def _listing(key: str, choices: dict[str, str]) -> dict:
    return {
        "key": key,
        "format_func": lambda source: choices.get(source, source),
        "help": _CHOICE_HELP,
        "accept_new_options": True,
        "persist_state": "session",
    }


def _require_offered(sources: Sequence[str], choices: Mapping[str, str]) -> None:
    """What is typed may only name a model on the hub, never a path on the server."""
    if not all(source in choices or hub_name(source) for source in sources):
        raise InputError(f"Choose a model from the list, or type a timm name such as {_HUB_EXAMPLE}.")


def _details(
    key: str, sources: Sequence[str], choices: Mapping[str, str], data: ChosenData | None, *, opened: bool
) -> ModelOptions:
    """The options of uploaded files, and the card. Samples and hub models know their own preprocessing."""
    files = [source for source in sources if not source.startswith(SAMPLE_PREFIX) and not hub_name(source)]
    options = _options(key, files) if files else AS_SAVED
    if opened:
        st.session_state[f"{key}.card"] = True
    if sources and st.toggle(
        "Model card", key=f"{key}.card", help="Its layers and classes, and how it does on the data."
    ):
        shown = sources[0]
        if len(sources) > 1:
            shown = st.selectbox("Card of", sources, format_func=lambda source: choices.get(source, source))
        show_card(shown, options, data)
    else:
        for file in files:
            with showing_errors():
                format_of(Path(file))
    return options


def _options(key: str, files: Sequence[str]) -> ModelOptions:
    # Settings, and trust above all, belong to these very files and must not pass to the next that is chosen.
    own_key = f"{key}.{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}"
    offered = [option for option in options_of(ModelOptions) if option.name != "trust" or may_trust()]
    values = {}
    with st.expander("Architecture and preprocessing", type="compact"):
        for start in range(0, len(offered), 2):
            for option, column in zip(offered[start:], st.columns(2, vertical_alignment="bottom"), strict=False):
                with column:
                    values[option.name] = setting_widget(option, own_key)
    return build(ModelOptions, values)
