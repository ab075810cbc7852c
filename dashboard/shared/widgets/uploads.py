"""Uploads are stored at once, because Streamlit forgets them on a page switch."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.base.errors import InputError, explain
from core.base.source_names import file_name
from core.runs.workspace import UploadKind
from dashboard.shared.names import dated_apart
from dashboard.shared.server_paths import key_without_server_paths
from dashboard.shared.session import helper_pool, workspace
from dashboard.shared.widgets.text import plain, problem


def upload(
    label: str, kind: UploadKind, key: str, types: Sequence[str] | None = None, help: str | None = None
) -> Path | None:
    """An uploader. On the one redraw after files arrive, it returns the stored file, or the folder of several.

    Call it before the widget that lists `workspace().uploads(kind)`, to select the newcomer there.
    """
    key = f"upload.{key}"
    round_ = st.session_state.get(f"{key}.round", 0)
    files = st.file_uploader(label, types, accept_multiple_files=True, key=f"{key}.{round_}", help=help)
    # Started now, it is ready to read the files by the time that they have been chosen.
    helper_pool()
    if files:
        try:
            st.session_state[f"{key}.stored"] = _store(kind, files)
        except (InputError, OSError) as error:
            st.session_state[f"{key}.refusal"] = explain(error)
        finally:
            _release(files)
        # A new key empties the uploader, so the next files are not mixed with these.
        st.session_state[f"{key}.round"] = round_ + 1
        st.rerun()
    if refusal := st.session_state.pop(f"{key}.refusal", ""):
        problem(refusal)
    return st.session_state.pop(f"{key}.stored", None)


def _store(kind: UploadKind, files: Sequence[UploadedFile]) -> Path:
    if len({file.name for file in files}) < len(files):
        raise InputError("Two of the files have the same name. To keep folders, upload a zip of them.")
    return workspace().store(kind, {file.name: file.getvalue() for file in files})


def _release(files: Sequence[UploadedFile]) -> None:
    """Streamlit would keep them in memory until the session ends. This is how its own chat input lets go of them."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


def delete_button(upload: Path, label: str, key: str, then: Callable[[str], None] = lambda source: None) -> None:
    """It asks first. `then` is told which source is gone."""

    def delete() -> None:
        # Another tab may have been first.
        if upload.exists():
            workspace().forget(upload)
        then(str(upload))

    key = key_without_server_paths(f"{key}.{upload}")
    with st.popover(label, key=f"ask.{key}"):
        st.markdown(
            plain(f"Delete {file_name(upload)} for good? Runs on it keep their results, but cannot be repeated.")
        )
        st.button("Yes, delete", f"delete.{key}", type="primary", on_click=delete)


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
