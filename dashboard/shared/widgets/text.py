"""Showing text that may come from users. Streamlit reads Markdown in nearly every string, so it goes through here."""

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import streamlit as st
from pydantic import ValidationError

from core.base.errors import InputError
from dashboard.shared.remedies import explain_on_page, naming_controls
from dashboard.shared.server_paths import without_server_paths

_JOINER = "\u2060"


def plain(text: object) -> str:
    """For labels, captions and help: text that Markdown leaves as it is. Not needed in select boxes or tables."""
    shown = without_server_paths(str(text))
    # Links, icons and emoji are found after escapes are resolved, so an invisible character breaks them up.
    unlinked = re.sub(r"(?<=:)(?=[^\s\d])|(?<=@)|(?<=www)(?=\.)", _JOINER, " ".join(shown.split()), flags=re.I)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", unlinked)


def finding(text: str, command: str = "") -> None:
    """Here and below, a flag becomes the name of its control in the form of `command`."""
    st.html(f'<p class="finding">{_worded(text, command)}</p>')


def notes(texts: Iterable[str], command: str = "") -> None:
    if items := "".join(f"<li>{_worded(text, command)}</li>" for text in texts):
        st.html(f'<ul class="notes">{items}</ul>')


def problem(text: str, command: str = "") -> None:
    st.html(f'<p class="problem" role="alert">{_worded(text, command)}</p>')


@contextmanager
def showing_errors(command: str = "") -> Iterator[None]:
    """Bad input, or a full disk, ends the block with one message. The rest of the page is still drawn."""
    try:
        yield
    except (InputError, ValidationError, OSError, MemoryError) as error:
        problem(explain_on_page(error), command)


def _worded(text: str, command: str) -> str:
    return html.escape(naming_controls(without_server_paths(text), command))
