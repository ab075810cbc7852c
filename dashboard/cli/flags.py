"""Settings as the flags of a parser."""

import argparse
import csv
from functools import partial
from typing import Any

from core.base.settings import Settings
from dashboard.shared.command_line import flag, spelled
from dashboard.shared.options import Option, options_of


def add_flags(parser: argparse.ArgumentParser, settings: type[Settings]) -> None:
    for option in options_of(settings):
        text = option.field.description or ""
        if option.prefix:
            text = f"As --{option.path[-1].replace('_', '-')}, for --{option.prefix} alone."
        elif option.default not in (None, (), "") and option.kind is not bool:
            text += f" Default: {spelled(option, option.default)}."
        common: dict[str, Any] = {"help": text.replace("%", "%%"), "default": argparse.SUPPRESS}
        required = option.field.is_required()
        if option.positional:
            count = ("+" if required else "*") if option.many else (None if required else "?")
            parser.add_argument(option.name, nargs=count, metavar=option.name.upper(), **common)
        elif option.kind is bool:
            switch = "store_true" if option.default is False else argparse.BooleanOptionalAction
            parser.add_argument(flag(option), action=switch, **common)
        else:
            metavar = "|".join(map(str, option.choices)) or option.name.upper()
            spellings = [flag(option), "-o"] if option.name == "output" else [flag(option)]
            parser.add_argument(
                *spellings,
                action="extend" if option.many else "store",
                type=partial(_parsed, option),
                metavar=f"{metavar},..." if option.many else metavar,
                required=required,
                **common,
            )


def _parsed(option: Option, text: str) -> Any:
    """Pydantic does the converting and checking. Lists are a line of CSV, so that an item can hold a comma."""
    choices = {str(choice): choice for choice in option.choices}
    if option.many:
        return [choices.get(item, item) for item in next(csv.reader([text], skipinitialspace=True), [])]
    return choices.get(text, text)
