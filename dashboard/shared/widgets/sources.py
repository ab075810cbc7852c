"""What the pickers of data, models and other files share: where each starts, and what it may offer."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, TypeVar, get_args

import streamlit as st

from core.base.files import SAMPLE_PREFIX
from core.base.settings import Settings
from core.runs.run import Run
from dashboard.shared.server_paths import without_server_paths
from dashboard.shared.widgets.form import Form

Role = Literal["model", "data"]
"""A picker with a role starts on what the visitor last chose in that role, on any page."""
S = TypeVar("S", bound=Settings)

GONE = "That file is no longer there. Choose another, or upload it again."


def opened_sources(form: Form, *names: str) -> list[str]:
    """The opened request's sources of these names. Paths that were relative to where it started are made absolute."""
    sources: list[str] = []
    for name in names:
        value = form.opened(name) or ()
        sources += [value] if isinstance(value, str) else value
    return [_from_anywhere(source, form.draft.run) for source in sources] if form.draft.run else sources


def _from_anywhere(source: str, run: Run) -> str:
    path = run.started_in / Path(source).expanduser()
    return str(path.absolute()) if path.exists() else source


def is_own(source: str) -> bool:
    """Whether a source is one of the visitor's files, and not a sample or a name to download."""
    return Path(source).is_absolute()


def also_listing(titles: Mapping[str, str], sources: Iterable[str]) -> dict[str, str]:
    """`titles`, and those of a run's `sources` that they lack, such as files named on the command line."""
    further = {}
    for source in sources:
        if source.startswith(SAMPLE_PREFIX):
            further[source] = f"Sample: {source.removeprefix(SAMPLE_PREFIX)}"
        elif is_own(source) and Path(source).exists():
            further[source] = without_server_paths(f"{Path(source).name}, in {Path(source).parent}")
    return {source: title for source, title in further.items() if source not in titles} | dict(titles)


def has_usual_files() -> bool:
    return any(f"usual.{role}" in st.session_state for role in get_args(Role))


def adopt_files(run: Run) -> None:
    """Make a run's model and data the usual ones. Samples are taken only as a pair, since they suit only each other."""
    request = run.request()
    named = {role: _from_anywhere(source, run) for role in get_args(Role) if (source := getattr(request, role, None))}
    for role, source in named.items():
        if is_own(source) or len(named) > 1:
            st.session_state[f"usual.{role}"] = source
            options = getattr(request, f"{role}_options")
            note_options(source, options.of(getattr(request, role)) if role == "model" else options)


def usual(form: Form, entry: str, role: Role | None) -> str:
    """What the visitor had last chosen in a role when this picker was first drawn, or ""."""
    source = st.session_state.get(f"usual.{role}", "")
    is_gone = is_own(source) and not Path(source).exists()
    return form.draft.pinned(f"{entry}.usual", "" if is_gone else source)


def note_choice(form: Form, role: Role | None, source: str, *, changed: bool) -> None:
    if role and source and (changed or is_own(source)):
        st.session_state[f"usual.{role}"] = source
    if role and is_own(source):
        form.use_own_files()


def usual_options(form: Form, source: str, default: S) -> S:
    """The options that the visitor last gave a source on another page."""
    key = f"usual.{type(default).__name__}.{source}"
    return form.draft.pinned(key, st.session_state.get(key, default))


def note_options(source: str, options: Settings) -> None:
    st.session_state[f"usual.{type(options).__name__}.{source}"] = options
