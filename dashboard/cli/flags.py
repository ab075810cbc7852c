"""Settings to flags, and back to the command line that gives them."""

import argparse
import csv
import io
import shlex
from functools import partial
from typing import Any

from core.base.settings import Settings
from core.runs.request import Request
from dashboard.options import Option, options_of


def add_flags(parser: argparse.ArgumentParser, settings: type[Settings]) -> None:
    for option in options_of(settings):
        text = option.field.description or ""
        if option.default not in (None, (), "") and option.kind is not bool:
            text += f" Default: {_spelled(option, option.default)}."
        common: dict[str, Any] = {"help": text.replace("%", "%%"), "default": argparse.SUPPRESS}
        required = option.field.is_required()
        if option.positional:
            count = ("+" if required else "*") if option.many else (None if required else "?")
            parser.add_argument(option.name, nargs=count, metavar=option.name.upper(), **common)
        elif option.kind is bool:
            switch = "store_true" if option.default is False else argparse.BooleanOptionalAction
            parser.add_argument(_flag(option), action=switch, **common)
        else:
            metavar = "|".join(map(str, option.choices)) or option.name.upper()
            parser.add_argument(
                _flag(option),
                *["-o"] * (option.name == "output"),
                action="extend" if option.many else "store",
                type=partial(_parsed, option),
                metavar=f"{metavar},..." if option.many else metavar,
                required=required,
                **common,
            )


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
            flags.append(_flag(option) if value else _flag(option).replace("--", "--no-"))
        else:
            text = _spelled(option, value)
            flags += [f"{_flag(option)}={text}"] if text.startswith("-") else [_flag(option), text]
    words = [*flags, "--", *arguments] if any(word.startswith("-") for word in arguments) else arguments + flags
    return shlex.join(["netassay", request.command, *words])


def _flag(option: Option) -> str:
    return "--" + option.name.replace("_", "-")


def _parsed(option: Option, text: str) -> Any:
    """Pydantic does the converting and checking. Lists are a line of CSV, so that an item can hold a comma."""
    choices = {str(choice): choice for choice in option.choices}
    if option.many:
        return [choices.get(item, item) for item in next(csv.reader([text], skipinitialspace=True), [])]
    return choices.get(text, text)


def _spelled(option: Option, value: Any) -> str:
    if not option.many:
        return str(value)
    line = io.StringIO()
    spaced = any(str(item).startswith(" ") for item in value)
    csv.writer(line, quoting=csv.QUOTE_ALL if spaced else csv.QUOTE_MINIMAL).writerow(value)
    return line.getvalue().removesuffix("\r\n")
