"""How settings are written on a command line."""

import csv
import io
import shlex
from typing import Any

from core.base.settings import Settings
from core.runs.request import Request
from dashboard.shared.options import Option, options_of, per_model_option
from dashboard.shared.server_paths import without_server_paths


def command_line(request: Request) -> str:
    """The shell command that repeats a run."""
    arguments: list[str] = []
    for option in options_of(type(request)):
        value = option.value_in(request)
        if option.positional:
            arguments += [str(item) for item in (value if option.many else [value]) if item is not None]
    flags = _flags(request)
    if per_model := per_model_option(type(request)):
        for model, own in per_model.value_in(request).items():
            flags += [*_with_value(per_model, model), *_flags(own)]
    words = [*flags, "--", *arguments] if any(word.startswith("-") for word in arguments) else arguments + flags
    return shlex.join(["netassay", request.command, *map(without_server_paths, words)])


def _flags(settings: Settings) -> list[str]:
    flags = []
    for option in options_of(type(settings)):
        value = option.value_in(settings)
        if option.positional or value == option.default:
            continue
        if option.kind is bool:
            flags.append(flag(option) if value else flag(option).replace("--", "--no-"))
        else:
            flags += _with_value(option, spelled(option, value))
    return flags


def _with_value(option: Option, text: str) -> list[str]:
    return [f"{flag(option)}={text}"] if text.startswith("-") else [flag(option), text]


def flag(option: Option) -> str:
    """A field whose name is one of Python's keywords, such as `from_`, ends in an underscore."""
    return "--" + option.name.removesuffix("_").replace("_", "-")


def spelled(option: Option, value: Any) -> str:
    if not option.many:
        return str(value)
    line = io.StringIO()
    spaced = any(str(item).startswith(" ") for item in value)
    csv.writer(line, quoting=csv.QUOTE_ALL if spaced else csv.QUOTE_MINIMAL).writerow(value)
    return line.getvalue().removesuffix("\r\n")
