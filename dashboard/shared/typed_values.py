"""A setting's value as the text in its box, and back. Nothing is lost either way."""

import csv
from contextlib import suppress
from typing import Any

from dashboard.shared.command_line import spelled
from dashboard.shared.options import Option


def as_text(option: Option, value: Any) -> str:
    if value is None:
        return ""
    if option.kind is float:
        return ", ".join(map(_number_text, value)) if option.many else _number_text(value)
    return spelled(option, value) if value != () else ""


def from_text(option: Option, text: str) -> Any:
    """What is no number stays text, for the settings to refuse."""
    items: list[Any] = next(csv.reader([text], skipinitialspace=True), []) if option.many else [text]
    if option.kind is float:
        items = [_number(item) for item in items]
    return tuple(items) if option.many else items[0]


def _number_text(number: float) -> str:
    text = repr(float(number)).removesuffix(".0")
    levels = round(number * 255)
    return f"{levels}/255" if len(text) > 12 and levels / 255 == number else text


def _number(text: str) -> float | str:
    """Also a fraction, such as 8/255."""
    above, slash, below = text.partition("/")
    with suppress(ValueError, ZeroDivisionError):
        return float(above) / float(below) if slash else float(text)
    return text
