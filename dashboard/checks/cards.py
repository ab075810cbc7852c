"""One example as a card: its picture or its cells, its whole name, and a few facts. Users' text is escaped here."""

import base64
import html
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.checks.result import CheckResult

Facts = Mapping[str, str | None]
_PNG = b"\x89PNG"


def grid(result: CheckResult, wide: bool = False) -> DeltaGenerator:
    narrowest = 210 if result.unit == "image" else 260
    return st.grid(2 if wide else 4, min_column_width=2 * narrowest if wide else narrowest)


@contextmanager
def card(result: CheckResult, position: int, facts: Facts) -> Iterator[None]:
    with st.container(border=True, gap="xsmall"):
        st.html(_example(result, position, facts))
        yield


@contextmanager
def pair(result: CheckResult, kept: int, spare: int, reason: str) -> Iterator[None]:
    one = _example(result, kept, {"Labelled": result.class_of(result.labels[kept]), "Keep": "this one"})
    other = _example(result, spare, {"Labelled": result.class_of(result.labels[spare]), "Leave out": reason})
    with st.container(border=True, gap="xsmall"):
        st.html(f'<div class="example-pair">{one}{other}</div>')
        yield


def _example(result: CheckResult, position: int, facts: Facts) -> str:
    name = html.escape(result.names[position])
    shown = ""
    if position in result.pictures:
        content = result.pictures[position].tobytes()
        kind = "png" if content.startswith(_PNG) else "jpeg"
        shown = f'<img class="{kind}" alt="{name}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'
    cells = f"<small>{_lines(result.cells[position])}</small>" if position in result.cells else ""
    return f'<div class="example">{shown}<div class="name">{name}</div>{cells}{_lines(facts)}</div>'


def _lines(facts: Facts) -> str:
    known = {heading: text for heading, text in facts.items() if text is not None}
    return "".join(f"<div>{html.escape(heading)}: <b>{html.escape(text)}</b></div>" for heading, text in known.items())
