"""Uploads are stored at once, because Streamlit forgets them on a page switch."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

import streamlit as st

from core.base.errors import InputError
from core.base.source_names import file_name
from core.runs.workspace import UploadKind
from dashboard.shared.names import dated_apart
from dashboard.shared.session import workspace
from dashboard.shared.widgets.text import plain, showing_errors


def upload(
    label: str, kind: UploadKind, key: str, types: Sequence[str] | None = None, help: str | None = None
) -> Path | None:
    """An uploader. On the one redraw after files arrive, it returns the stored file, or the folder of several.

    Call it before the widget that lists `workspace().uploads(kind)`, to select the newcomer there.
    """
    key = f"upload.{key}"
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


def delete_button(upload: Path, label: str, key: str, then: Callable[[str], None] = lambda source: None) -> None:
    """It asks first. `then` is told which source is gone."""

    def delete() -> None:
        # Another tab may have been first.
        if upload.exists():
            workspace().forget(upload)
        then(str(upload))

    with st.popover(label, key=f"ask.{key}.{upload}"):
        st.markdown(
            plain(f"Delete {file_name(upload)} for good? Runs on it keep their results, but cannot be repeated.")
        )
        st.button("Yes, delete", f"delete.{key}.{upload}", type="primary", on_click=delete)


def uploaded_files(stored: Path) -> list[Path]:
    return sorted(stored.iterdir()) if stored.is_dir() else [stored]


def other_uploads(suffixes: Sequence[str]) -> list[Path]:
    """The uploaded files with these endings that are neither data nor models."""
    files = (file for stored in workspace().uploads("other") for file in uploaded_files(stored))
    return [file for file in files if file.suffix.lower() in suffixes]


def upload_titles(uploads: Sequence[Path], word: str = "Yours") -> dict[str, str]:
    """By source, how a picker lists uploads. Those of one name are told apart by when they came."""
    names = {str(path): f"{word}: {file_name(path)}" if word else file_name(path) for path in uploads}
    return dated_apart(names, {str(path): datetime.fromtimestamp(path.stat().st_mtime) for path in uploads})
