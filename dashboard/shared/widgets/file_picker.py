"""Choosing one file that is neither data nor a model, such as a seal or a detector."""

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from dashboard.shared.widgets import sources
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.uploads import other_uploads, upload, upload_titles, uploaded_files


def pick_file(
    form: Form, name: str, suffix: str, also: Mapping[str, str], *, belongs_to: Mapping[str, str] | None = None
) -> Path | None:
    """Draw the choice of the file that the request calls `name`. None if there is none, or if it is gone.

    also: further choices and their titles. The first is the default, and "" stands for no file.
    belongs_to: by name, the sources that the file was made for. With others, the choice starts afresh.
    """
    label, owners = form.options[name].title, belongs_to or {}
    entry = f"{name}.{list(owners.values())}"
    same_owners = sources.opened_sources(form, *owners) == list(owners.values())
    opened = sources.opened_sources(form, name) if same_owners else []
    choice_area = st.container(gap="xsmall")
    if stored := upload(f"Upload a {label.lower()}", "other", form.draft.key(name), [suffix.removeprefix(".")]):
        form.draft.replace(entry, str(uploaded_files(stored)[0]))
    titles = sources.also_listing({**also, **upload_titles(other_uploads([suffix]))}, opened)
    with choice_area:
        source = form.draft.select(entry, label, titles, next(iter([*opened, *titles, ""])), help=form.help(name))
        form.leave_room(name, label)
    form.give(**{name: source or None})
    if source not in titles:
        form.refuse(name, sources.GONE if source else f"Upload a {label.lower()}.")
    return Path(source) if source and source in titles else None
