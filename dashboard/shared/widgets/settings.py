"""A widget for each setting, made from its declaration."""

from collections.abc import Collection, Sequence
from typing import Any

import streamlit as st

from core.base.settings import Settings
from dashboard.shared.options import Option, S, build, options_of
from dashboard.shared.wording import cell

_COLUMNS = 4


def settings_form(settings: type[S], key: str, main: Sequence[str] = (), omit: Collection[str] = (), **given: Any) -> S:
    """The settings named in `main` in a row, and the others folded away. Those in `omit` or `given` get no widget."""
    options = {option.name: option for option in options_of(settings) if option.name not in {*omit, *given}}
    values = _grid([options.pop(name) for name in main], key)
    if options:
        with st.expander("Advanced settings", type="compact"):
            values |= _grid(list(options.values()), key)
    return build(settings, values | given)


def _grid(options: list[Option], key: str) -> dict[str, Any]:
    values = {}
    for start in range(0, len(options), _COLUMNS):
        for option, column in zip(options[start:], st.columns(_COLUMNS, vertical_alignment="bottom"), strict=False):
            with column:
                values[option.name] = setting_widget(option, key)
    return values


def declared(settings: type[Settings], name: str, key: str) -> dict[str, Any]:
    """Label, help and key for a widget that a page makes itself."""
    return _described(next(option for option in options_of(settings) if option.name == name), key)


def _described(option: Option, key: str) -> dict[str, Any]:
    hint = option.field.description
    return {"label": option.title, "help": hint, "key": f"{key}.{option.name}", "persist_state": "session"}


def setting_widget(option: Option, key: str) -> Any:
    common = _described(option, key)
    default = option.default
    if option.choices and option.many:
        return tuple(st.multiselect(options=option.choices, default=default, **common)) or default
    if option.choices or (option.kind is bool and option.optional):
        # By name, because a select box that holds None is cleared by the Escape key.
        values: list[Any] = list(option.choices or (True, False))
        if option.optional:
            values.insert(0, None)
        named = {cell(value) or "automatic": value for value in values}
        return named[st.selectbox(options=named, index=values.index(default), **common)]
    if option.kind is bool:
        return st.toggle(value=default, **common)
    if option.kind in (int, float) and not option.many:
        return _number(option, common)
    text = st.text_input(value=cell(default), placeholder="automatic" if option.optional else None, **common).strip()
    if not text:
        return default
    return tuple(item.strip() for item in text.split(",")) if option.many else text


def _number(option: Option, common: dict[str, Any]) -> Any:
    """Open limits are shown as closed ones, and checked exactly when the settings are built."""
    low, high, value = (
        None if number is None else option.kind(number)
        for number in (option.limit("ge", "gt"), option.limit("le", "lt"), option.default)
    )
    spelling = "%g" if option.kind is float else None
    return st.number_input(
        min_value=low, max_value=high, value=value, format=spelling, placeholder="automatic", **common
    )
