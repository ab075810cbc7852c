"""Showing text that may come from users. Streamlit reads Markdown in nearly every string, so it goes through here."""

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import streamlit as st
from pydantic import ValidationError

from core.base.errors import InputError, explain

_JOINER = "\u2060"


def plain(text: object) -> str:
    """For labels, captions and help: text that Markdown leaves as it is. Not needed in select boxes or tables."""
    # Links, icons and emoji are found after escapes are resolved, so an invisible character breaks them up.
    unlinked = re.sub(r"(?<=:)(?=[^\s\d])|(?<=@)|(?<=www)(?=\.)", _JOINER, " ".join(str(text).split()), flags=re.I)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", unlinked)


def finding(text: str) -> None:
    st.html(f'<p class="finding">{html.escape(text)}</p>')


def notes(texts: Iterable[str]) -> None:
    if items := "".join(f"<li>{html.escape(text)}</li>" for text in texts):
        st.html(f'<ul class="notes">{items}</ul>')


def problem(text: str) -> None:
    st.html(f'<p class="problem" role="alert">{html.escape(text)}</p>')


@contextmanager
def showing_errors() -> Iterator[None]:
    """Bad input, or a full disk, ends the block with one message. The rest of the page is still drawn."""
    try:
        yield
    except (InputError, ValidationError, OSError, MemoryError) as error:
        problem(explain(error))
