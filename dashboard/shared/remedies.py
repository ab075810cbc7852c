"""Messages as a page words them: from the settings' own declarations, with controls in place of flags."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import ValidationError

from core.base.errors import explain
from core.data.options import DataOptions
from core.models.options import ModelOptions
from core.runs.catalogue import ANALYSES
from core.runs.request import request_type
from dashboard.shared.command_line import flag
from dashboard.shared.options import Option, options_of

READING_FOLD = "Preview and reading options"
MODEL_FOLD = "Architecture and preprocessing"

_FLAG = re.compile(r"(?<![^\s(])(?P<flag>--[a-z][a-z-]*)(?P<rest>[ =](?P<word>\S+?)(?=[.,;:)]*(?:\s|$)))?")
_VALUE = re.compile(r"-?\d.*|\S+\.py:\S+")


def naming_controls(text: str, command: str = "") -> str:
    """`text`, with each flag of `command`, or else of any analysis, replaced by the label of its control."""
    if "--" not in text:
        return text
    options = _options_by_flag(command)
    folds: dict[str, None] = {}

    def control(match: re.Match[str]) -> str:
        if (option := options.get(match["flag"])) is None:
            return match[0]
        if fold := _fold_of(option):
            folds[fold] = None
        word = match["word"] or ""
        if option.kind is not bool and (word in map(str, option.choices) or _VALUE.fullmatch(word)):
            return f"“{option.title}: {word}”"
        is_placeholder = word.isalpha() and word.isupper()
        return f"“{option.title}”" + ("" if is_placeholder else match["rest"] or "")

    named = _FLAG.sub(control, text)
    return f"{named} Look under {' and '.join(folds)}." if folds else named


def explain_on_page(error: BaseException) -> str:
    if not isinstance(error, ValidationError):
        return explain(error)
    first = error.errors()[0]
    names = [part for part in first["loc"] if isinstance(part, str)]
    option = _options_by_flag("").get("--" + names[-1].replace("_", "-")) if names else None
    return f"{option.title}: {complaint(first, option)}" if option else complaint(first, None)


def complaint(error: Mapping[str, Any], option: Option | None) -> str:
    """One of pydantic's errors in our own words."""
    if error["type"] == "value_error":
        reason = str(error["ctx"]["error"]).rstrip(".")
        return f"{reason[0].upper()}{reason[1:]}."
    if error["type"] == "too_short":
        return f"Choose at least {error['ctx']['min_length']}."
    if error["type"] == "too_long":
        return f"Give at most {error['ctx']['max_length']}."
    if option is None:
        return "A setting has a value that cannot be used."
    if option.kind in (int, float):
        return _wanted_number(option, error)
    return f"Choose from {', '.join(map(str, option.choices))}." if option.choices else "This is needed."


def _wanted_number(option: Option, error: Mapping[str, Any]) -> str:
    # The limits on a list's items are not the field's own, so only the error knows them.
    limits = {name: option.limit(name) for name in ("ge", "gt", "le", "lt")} | error.get("ctx", {})
    words = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    allowed = " and ".join(f"{word} {limits[name]:,.15g}" for name, word in words.items() if limits[name] is not None)
    noun = "whole number" if option.kind is int else "number"
    if option.many:
        return f"Give {noun}s with commas between them" + (f", each {allowed}." if allowed else ".")
    wanted = f"Give a {noun} that is {allowed}." if allowed else f"Give a {noun}."
    highest, given = limits["le"] or limits["lt"], error["input"]
    if highest and isinstance(given, int | float) and given / 100 <= highest <= 1 <= given:
        return f"{wanted} For {given:g}%, write {given / 100:g}."
    return wanted


@cache
def _options_by_flag(command: str) -> dict[str, Option]:
    """A flag can mean different things to different commands, so those of `command` come last and prevail."""
    commands = [*reversed(ANALYSES), command] if command else reversed(ANALYSES)
    return {flag(option): option for name in commands for option in options_of(request_type(name))}


def _fold_of(option: Option) -> str:
    for fold, settings in ((READING_FOLD, DataOptions), (MODEL_FOLD, ModelOptions)):
        declared = settings.model_fields.get(option.path[-1])
        if declared and declared.description == option.field.description:
            return fold
    return ""
