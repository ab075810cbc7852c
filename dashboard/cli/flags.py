"""Settings as the flags of a parser."""

import argparse
import csv
from functools import partial
from typing import Any

from core.base.settings import Settings
from dashboard.shared.command_line import flag, spelled
from dashboard.shared.options import PER_MODEL, Option, options_of, per_model_option


def add_flags(parser: argparse.ArgumentParser, settings: type[Settings]) -> None:
    per_model = per_model_option(settings)
    for option in options_of(settings):
        text = option.field.description or ""
        if option.prefix:
            text = f"As --{option.path[-1].replace('_', '-')}, for --{option.prefix} alone."
        elif option.default not in (None, (), "") and option.kind is not bool:
            text += f" Default: {spelled(option, option.default)}."
        common: dict[str, Any] = {"help": text.replace("%", "%%"), "default": argparse.SUPPRESS}
        required = option.field.is_required()
        if per_model and option.path[:-1] == per_model.path[:-1]:
            metavar = option.name.upper() + (",..." if option.many else "")
            value = {"nargs": 0} if option.kind is bool else {"type": partial(_parsed, option), "metavar": metavar}
            parser.add_argument(flag(option), action=_ModelFlag, **common | value)
        elif option.positional:
            count = ("+" if required else "*") if option.many else (None if required else "?")
            parser.add_argument(option.name, nargs=count, metavar=option.name.upper(), **common)
        elif option.kind is bool:
            switch = "store_true" if option.default is False else argparse.BooleanOptionalAction
            parser.add_argument(flag(option), action=switch, **common)
        else:
            metavar = "|".join(map(str, option.choices)) or option.name.removesuffix("_").upper()
            spellings = [flag(option), "-o"] if option.name == "output" else [flag(option)]
            parser.add_argument(
                *spellings,
                dest=option.name,
                action="extend" if option.many else "store",
                type=partial(_parsed, option),
                metavar=f"{metavar},..." if option.many else metavar,
                required=required,
                **common,
            )
    if per_model:
        text = per_model.field.description or ""
        parser.add_argument(flag(per_model), action=_NextModel, metavar="MODEL", help=text, default=argparse.SUPPRESS)


class _NextModel(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option_string: Any = None) -> None:
        models = vars(namespace).setdefault(PER_MODEL, {})
        models[value] = models.pop(value, {})


class _ModelFlag(argparse.Action):
    """It is for the model that --options-for named last, or before any is named, for all the others."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option_string: Any = None) -> None:
        given = next(reversed(vars(namespace).get(PER_MODEL, {}).values()), vars(namespace))
        if self.nargs == 0:
            value = True
        given[self.dest] = given.get(self.dest, []) + value if isinstance(value, list) else value


def _parsed(option: Option, text: str) -> Any:
    """Pydantic does the converting and checking. Lists are a line of CSV, so that an item can hold a comma."""
    choices = {str(choice): choice for choice in option.choices}
    if option.many:
        return [choices.get(item, item) for item in next(csv.reader([text], skipinitialspace=True), [])]
    return choices.get(text, text)
