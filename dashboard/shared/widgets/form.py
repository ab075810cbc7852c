"""A form is the request that it will run.

A topic draws controls on a `Form`, by the names of its request's options, and ends with `run_button`. Each control
opens on the shown run's value. The request is built from the controls that were drawn this time, and nothing else:

    choose_data(form, "data")
    form.row("epochs", "seed")
    form.advanced(AugmentConfig)
    form.run_button()
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import streamlit as st
from pydantic import ValidationError
from streamlit.delta_generator import DeltaGenerator

from core.base.errors import InputError, explain
from core.base.settings import Settings
from core.models.options import ModelOptions
from core.runs.request import Request
from dashboard.shared.options import Option, S, build, options_of
from dashboard.shared.remedies import complaint, naming_controls
from dashboard.shared.typed_values import as_text, from_text
from dashboard.shared.widgets.draft import Draft
from dashboard.shared.widgets.text import plain, problem
from dashboard.shared.wording import cell

DECLARED: Any = object()
"""Stands for the default in a setting's declaration."""
_AUTOMATIC = "automatic"
_NARROWEST = 190
"""Pixels. A label such as "Standard deviation" fits, with its help icon."""


@dataclass
class _Drawing:
    """What a form and its nested forms have found in this redraw."""

    command: str
    faults: dict[tuple[str, str], str] = field(default_factory=dict)
    """By scope and name, the title of each control that cannot run as it stands."""
    folded: list[str] = field(default_factory=list)
    """Values that are not the default, and whose controls a fold may hide."""
    has_own_files: bool = False


class Form:
    def __init__(self, draft: Draft, kind: type[Settings]) -> None:
        self.draft = draft
        self.values: dict[str, Any] = {}
        """By option name, as entered. `read` gives them checked."""
        self.models: dict[str, ModelOptions] = {}
        """By source, the options of each model that its pickers have been given."""
        self.task = ""
        self._opened_task = ""
        self._opened = _flat(draft.opened)
        self._scope = ""
        self._in_fold = False
        self._labels: dict[str, str] = {}
        self._messages: dict[str, DeltaGenerator] = {}
        self._drawing = _Drawing(getattr(kind, "command", ""))
        self.makes(kind)

    def makes(self, kind: type[Settings]) -> None:
        """For a topic with several commands: which settings the controls that follow belong to."""
        self.kind = kind
        self.options = {option.name: option for option in options_of(kind)}
        self._drawing.command = getattr(kind, "command", self._drawing.command)

    def nested(self, kind: type[Settings], scope: str, opened: Settings | None) -> "Form":
        """A form inside a fold of this one, for options that belong to one file. Its faults also stop Run."""
        inner = Form(self.draft, kind)
        inner._opened, inner._scope, inner._drawing, inner._in_fold = _flat(opened), f"{scope}.", self._drawing, True
        return inner

    def choose_task(self, label: str, tasks: Sequence[str], opened: str | None, **more: Any) -> str:
        """A choice between variants of the form. `opened` is the one that the opened request belongs to."""
        self._opened_task = opened or ""
        self.task = self.draft.radio("variant", label, tasks, opened or tasks[0], **more)
        return self.task

    def opened(self, name: str, default: Any = None, *, per_task: bool = False) -> Any:
        """The opened request's value of an option, or `default` if it has none."""
        if per_task and self.task != self._opened_task:
            return default
        return self._opened.get(name, default)

    def opened_settings(self, kind: type[S], prefix: str = "") -> S:
        """The opened request's nested settings of that kind, such as those whose flags start with --test."""
        names = {option.name: f"{prefix}_{option.name}" if prefix else option.name for option in options_of(kind)}
        return build(kind, {own: self._opened[name] for own, name in names.items() if name in self._opened})

    def set_on_opening(self) -> list[str]:
        """The options that the opened settings do not leave at their default."""
        return [name for name, option in self.options.items() if self.opened(name, option.default) != option.default]

    def give(self, **values: Any) -> None:
        """Values that follow from other controls."""
        self.values |= values

    def give_settings(self, settings: Settings, prefix: str = "") -> None:
        """Nested settings that were chosen in a form of their own."""
        for option in options_of(type(settings)):
            if option.value_in(settings) != option.default:
                self.values[f"{prefix}_{option.name}" if prefix else option.name] = option.value_in(settings)

    def use_own_files(self) -> None:
        """A sample's settings suit its own files. With the visitor's, the settings that follow open on the defaults."""
        self._drawing.has_own_files = True

    def setting(
        self,
        name: str,
        default: Any = DECLARED,
        *,
        titles: Mapping[Any, str] | None = None,
        per_task: bool = False,
        if_empty: Any = None,
        **more: Any,
    ) -> Any:
        """The control that suits an option's declaration. Returns what was entered, which is not yet checked.

        default: for a form that opens on no run.
        titles: the choices to list, and their words.
        per_task: whether each of the form's tasks has a value of its own.
        if_empty: what an empty value of the opened run stood for.
        more: for Streamlit's widget, such as a placeholder.
        """
        option = self.options[name]
        shown = option.default if default is DECLARED else default
        if self._scope or not (self._drawing.has_own_files and self.draft.run and self.draft.run.is_sample):
            shown = self.opened(name, shown, per_task=per_task)
        if if_empty and not shown:
            shown = if_empty
        entry = f"{self._scope}{name}.{self.task}" if per_task else f"{self._scope}{name}"
        with st.container(gap="xsmall"):
            value = _control(self.draft, entry, option, shown, titles, {"help": self.help(name), **more})
            self.leave_room(name, option.title)
        self.values[name] = value
        if self._in_fold and _text(option, value) != _text(option, option.default):
            self._drawing.folded.append(f"{option.title}: {_text(option, value)}")
        return value

    def row(self, *names: str, **special: Mapping[str, Any]) -> None:
        """Controls side by side, in as many lines as they need. `special` holds further arguments of `setting`."""
        if not names:
            return
        with st.grid(4, min_column_width=_NARROWEST):
            for name in names:
                self.setting(name, **special.get(name, {}))

    def advanced(self, settings: type[Settings] | Sequence[str], omit: Collection[str] = ()) -> None:
        """A fold with the named options, or those of a class, that have no value yet."""
        names = [option.name for option in options_of(settings)] if isinstance(settings, type) else settings
        if names := [name for name in names if name not in {*self.values, *omit}]:
            with st.expander("Advanced settings", type="compact"):
                self._in_fold = True
                self.row(*names)
                self._in_fold = False

    def help(self, name: str) -> str | None:
        description = self.options[name].field.description if name in self.options else None
        return plain(naming_controls(description, self._drawing.command)) if description else None

    def leave_room(self, name: str, label: str) -> None:
        """Mark the place, under a control, for what may be wrong with it."""
        self._labels[name], self._messages[name] = label, st.empty()

    def refuse(self, name: str, message: str) -> None:
        """Say beside a control why it cannot run as it stands, unless something was said there already."""
        if (self._scope, name) not in self._drawing.faults:
            self._drawing.faults[self._scope, name] = self._labels.get(name, "")
            with self._messages.get(name) or st.container():
                problem(message, self._drawing.command)

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        """An InputError ends the block, and refuses the control."""
        try:
            yield
        except InputError as error:
            self.refuse(name, explain(error))

    @property
    def is_sound(self) -> bool:
        return not self._drawing.faults

    def read(self, kind: type[S]) -> S:
        """Settings from the controls so far. A refused one counts as its default, so that the form can be finished."""
        try:
            return build(kind, self.values)
        except ValidationError as error:
            refused = {self._refuse_for(kind, details) for details in error.errors()}
        with suppress(ValidationError):
            return build(kind, {name: value for name, value in self.values.items() if name not in refused})
        return kind.model_construct()

    def run_button(self, label: str = "Run") -> None:
        request = self.read(self.kind)
        assert isinstance(request, Request)
        self._say_what_is_out_of_sight()
        state = {key: repr(value) for key, value in st.session_state.items() if str(key).startswith(self.draft.token)}
        st.button(
            label,
            f"run.{self.draft.token}",
            type="primary",
            icon=":material/play_arrow:",
            disabled=not self.is_sound,
            on_click=_press,
            args=(self.draft, request if self.is_sound else None, state),
        )
        if self.draft.pressed and self.is_sound:
            self.draft.start(request)
            st.rerun()
        self.draft.pressed = False

    def _refuse_for(self, kind: type[Settings], error: Mapping[str, Any]) -> str:
        option = next((one for one in options_of(kind) if error["loc"][: len(one.path)] == one.path), None)
        name = option.name if option else self._at_odds(kind)
        self.refuse(name, complaint(error, option))
        return name

    def _at_odds(self, kind: type[Settings]) -> str:
        """Where settings do not go together: the last control without which they would."""
        for name in reversed(self._messages):
            with suppress(ValidationError):
                build(kind, {other: value for other, value in self.values.items() if other != name})
                return name
        return ""

    def _say_what_is_out_of_sight(self) -> None:
        draft, drawing = self.draft, self._drawing
        if draft.left_out is None:
            draft.left_out = [self.options[name].title for name in self.set_on_opening() if name not in self.values]
        if draft.left_out:
            st.caption(plain(f"Left out, as this form has no control for it: {', '.join(draft.left_out)}."))
        if drawing.folded:
            st.caption(plain(f"Also set, in the folds above. {'; '.join(drawing.folded)}."))
        if labels := [f"“{label}”" for label in drawing.faults.values() if label]:
            st.caption(plain(f"To run, first correct {' and '.join(labels)}."))


def _press(draft: Draft, request: Request | None, state: Mapping[Any, str]) -> None:
    """Start the request that was on show, before a later touch can interrupt the redraw.

    A box that was typed in arrives together with the click. Then the request has to be drawn again first.
    """
    if request and all(repr(st.session_state[key]) == was for key, was in state.items() if key in st.session_state):
        draft.start(request)
    else:
        draft.pressed = True


def _control(
    draft: Draft, entry: str, option: Option, shown: Any, titles: Mapping[Any, str] | None, more: dict[str, Any]
) -> Any:
    choices = (True, False) if option.kind is bool and option.optional else option.choices
    if titles is None and choices:
        titles = {choice: cell(choice) for choice in choices}
    if titles is not None and option.many:
        return draft.select_many(entry, option.title, titles, shown or (), **more)
    if titles is not None and option.optional:
        # A select box that holds None is cleared by the Escape key.
        value = draft.select(entry, option.title, {"": _AUTOMATIC, **titles}, "" if shown is None else shown, **more)
        return None if value == "" else value
    if titles is not None:
        return draft.select(entry, option.title, titles, shown, **more)
    if option.kind is bool:
        return draft.toggle(entry, option.title, shown, **more)
    # Numbers too are typed as text. Streamlit's number box keeps its old value while it shows one that is refused.
    placeholder = _AUTOMATIC if option.optional else as_text(option, option.default)
    text = draft.text(entry, option.title, as_text(option, shown), **{"placeholder": placeholder, **more}).strip()
    return from_text(option, text) if text else option.default


def _text(option: Option, value: Any) -> str:
    return cell(value) if option.kind is not float or isinstance(value, str | tuple) else as_text(option, value)


def _flat(settings: Settings | None) -> dict[str, Any]:
    return {option.name: option.value_in(settings) for option in options_of(type(settings))} if settings else {}
