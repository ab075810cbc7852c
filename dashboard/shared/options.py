"""Reads a Settings class as a flat list of options, from which both flags and widgets are made."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from core.base.settings import POSITIONAL, Prefix, Settings

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Option:
    path: tuple[str, ...]
    """Field names, from the outermost settings inwards."""
    field: FieldInfo
    kind: Any
    """The type of one value."""
    choices: tuple[Any, ...]
    many: bool
    optional: bool
    prefix: str = ""
    """For one of a second source's options, the word for that source."""

    @property
    def name(self) -> str:
        return f"{self.prefix}_{self.path[-1]}" if self.prefix else self.path[-1]

    @property
    def title(self) -> str:
        title = self.field.title or self.path[-1].replace("_", " ").capitalize()
        return f"{title} ({self.prefix} data)" if self.prefix else title

    @property
    def positional(self) -> bool:
        return POSITIONAL in self.field.metadata

    @property
    def default(self) -> Any:
        return None if self.field.is_required() else self.field.get_default(call_default_factory=True)

    def limit(self, *names: str) -> Any:
        """The first of the named constraints (ge, gt, le, lt) that the field has."""
        return next(
            (getattr(rule, name) for rule in self.field.metadata for name in names if hasattr(rule, name)), None
        )

    def value_in(self, settings: Settings) -> Any:
        return reduce(getattr, self.path, settings)


PER_MODEL = "options_for"
"""The field that holds single models' own options. It is made of other options, and has no widget of its own."""


def options_of(settings: type[Settings]) -> Iterator[Option]:
    return (option for option in _all_options(settings) if option.name != PER_MODEL)


def per_model_option(settings: type[Settings]) -> Option | None:
    return next((option for option in _all_options(settings) if option.name == PER_MODEL), None)


def _all_options(settings: type[Settings], path: tuple[str, ...] = (), prefix: str = "") -> Iterator[Option]:
    for name, field in settings.model_fields.items():
        kind: Any = field.annotation
        optional = NoneType in get_args(kind)
        if get_origin(kind) in (Union, UnionType):
            kind = get_args(kind)[0]
        if many := get_origin(kind) is tuple:
            kind = get_args(kind)[0]
        if get_origin(kind) is Annotated:
            kind = get_args(kind)[0]
        if isinstance(kind, type) and issubclass(kind, Settings):
            words = [mark.word for mark in field.metadata if isinstance(mark, Prefix)]
            yield from _all_options(kind, (*path, name), words[0] if words else prefix)
        else:
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            yield Option((*path, name), field, kind, choices, many, optional, prefix)


def build(settings: type[S], values: Mapping[str, Any]) -> S:
    """Settings from a flat mapping of option names. Options that it lacks keep their defaults."""
    nested: dict[str, Any] = {}
    for option in _all_options(settings):
        level = reduce(lambda level, name: level.setdefault(name, {}), option.path[:-1], nested)
        if option.name in values:
            level[option.path[-1]] = values[option.name]
    return settings.model_validate(nested)
