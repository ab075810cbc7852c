"""How settings are written on a command line."""

import csv
import io
import shlex
from typing import Any

from core.runs.request import Request
from dashboard.shared.options import Option, options_of


def command_line(request: Request) -> str:
    """The shell command that repeats a run."""
    arguments: list[str] = []
    flags: list[str] = []
    for option in options_of(type(request)):
        value = option.value_in(request)
        if option.positional:
            arguments += [str(item) for item in (value if option.many else [value]) if item is not None]
        elif value == option.default:
            continue
        elif option.kind is bool:
            flags.append(flag(option) if value else flag(option).replace("--", "--no-"))
        else:
            text = spelled(option, value)
            flags += [f"{flag(option)}={text}"] if text.startswith("-") else [flag(option), text]
    words = [*flags, "--", *arguments] if any(word.startswith("-") for word in arguments) else arguments + flags
    return shlex.join(["netassay", request.command, *words])


def flag(option: Option) -> str:
    return "--" + option.name.replace("_", "-")


def spelled(option: Option, value: Any) -> str:
    if not option.many:
        return str(value)
    line = io.StringIO()
    spaced = any(str(item).startswith(" ") for item in value)
    csv.writer(line, quoting=csv.QUOTE_ALL if spaced else csv.QUOTE_MINIMAL).writerow(value)
    return line.getvalue().removesuffix("\r\n")
