"""Uploads are stored at once, because Streamlit forgets them on a page switch."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from core.base.errors import InputError
from core.runs.workspace import UploadKind
from dashboard.shared.session import workspace
from dashboard.shared.widgets.text import showing_errors


def upload(
    label: str, kind: UploadKind, key: str, types: Sequence[str] | None = None, help: str | None = None
) -> Path | None:
    """An uploader. On the one redraw after files arrive, it returns the stored file, or the folder of several.

    Call it before the widget that lists `workspace().uploads(kind)`, to select the newcomer there.
    """
    round_ = st.session_state.get(f"{key}.round", 0)
    files = st.file_uploader(label, types, accept_multiple_files=True, key=f"{key}.{round_}", help=help)
    if files:
        with showing_errors():
            if len({file.name for file in files}) < len(files):
                raise InputError("Two of the files have the same name. To keep folders, upload a zip of them.")
            st.session_state[f"{key}.stored"] = workspace().store(kind, {file.name: file.getvalue() for file in files})
            # A new key empties the uploader, so the next files are not mixed with these.
            st.session_state[f"{key}.round"] = round_ + 1
            st.rerun()
    return st.session_state.pop(f"{key}.stored", None)


def upload_name(path: Path) -> str:
    """How to list a stored upload."""
    if not path.is_dir():
        return path.name
    names = sorted(file.name for file in path.iterdir())
    return f"{names[0]} and {len(names) - 1} more"
