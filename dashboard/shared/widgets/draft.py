"""What a visitor has entered in one opening of a form. It is kept on the server, so that it outlasts a reload."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any, TypeVar

import streamlit as st

from core.runs.request import Request
from core.runs.run import Run
from dashboard.shared.server_paths import key_without_server_paths
from dashboard.shared.session import workspace
from dashboard.shared.widgets.runs import submit
from dashboard.shared.wording import abridged

T = TypeVar("T")


@dataclass(eq=False)
class Draft:
    """Each control shows its entry, or else its default. Only what the visitor changes becomes an entry."""

    token: str
    """Names the draft in the page's address, and starts the key of each of its widgets."""
    run: Run | None = None
    """The run that the form opened on."""
    opened: Request | None = None
    """That run's request."""
    entries: dict[str, Any] = field(default_factory=dict)
    left_out: list[str] | None = None
    """The titles of the opened request's settings for which the form had no control."""
    pressed: bool = False
    """Whether Run was pressed for a request that is yet to be drawn."""
    started: Run | None = None
    started_at: float = 0.0
    _replacements: Counter[str] = field(default_factory=Counter)
    _starting: Lock = field(default_factory=Lock)

    def start(self, request: Request) -> None:
        """A draft starts one run, however many redraws ask for it."""
        with self._starting:
            if self.started is None:
                self.started, self.started_at = submit(request), monotonic()

    def key(self, name: str) -> str:
        return f"{self.token}.{key_without_server_paths(name)}"

    def pinned(self, name: str, value: T) -> T:
        """The first value that was given under this name. For a default that must not move under its control."""
        return self.entries.setdefault(name, value)

    def replace(self, name: str, value: Any) -> None:
        """Change a control that is yet to be drawn."""
        self.entries[name] = value
        self._replacements[name] += 1

    def forget(self, source: str) -> None:
        """Return the controls that hold a source to their defaults."""
        for name in [name for name, value in self.entries.items() if value == source]:
            del self.entries[name]
            self._replacements[name] += 1

    def text(self, name: str, label: str, default: str, **more: Any) -> str:
        return self._kept(name, default, lambda shown, key: st.text_input(label, shown, key=key, **more))

    def toggle(self, name: str, label: str, default: bool, **more: Any) -> bool:
        return self._kept(name, default, lambda shown, key: st.toggle(label, shown, key=key, **more))

    def radio(self, name: str, label: str, choices: Sequence[str], default: str, **more: Any) -> str:
        def draw(shown: str, key: str) -> str:
            return st.radio(label, choices, choices.index(shown), key=key, horizontal=True, **more)

        return self._kept(name, default, draw)

    def select(self, name: str, label: str, titles: Mapping[T, str], default: T, **more: Any) -> T:
        """A value that `titles` lacks stays chosen, for the caller to accept or refuse. None cannot be a value."""

        def draw(shown: T, key: str) -> T:
            listed = list(dict.fromkeys([*titles, shown]))
            return st.selectbox(label, listed, listed.index(shown), _titled(titles), key, **more)

        return self._kept(name, default, draw, titles)

    def select_many(
        self, name: str, label: str, titles: Mapping[T, str], default: Sequence[T], **more: Any
    ) -> tuple[T, ...]:
        def draw(shown: tuple[T, ...], key: str) -> tuple[T, ...]:
            listed = list(dict.fromkeys([*titles, *shown]))
            # A chosen value is cut at its end, which is where the names of files most often differ.
            short = dict(zip(titles, abridged(list(titles.values())), strict=True))
            return tuple(st.multiselect(label, listed, list(shown), _titled(short), key, wrap=True, **more))

        return self._kept(name, tuple(default), draw, titles)

    def _kept(self, name: str, default: T, draw: Callable[[T, str], T], titles: Mapping | None = None) -> T:
        # The browser knows a choice by its title. So with other titles, or another default, the widget is a new one.
        version = hashlib.sha256(repr((default, titles, self._replacements[name])).encode()).hexdigest()[:8]
        shown = self.entries.get(name, default)
        value = draw(shown, self.key(f"{name}.{version}"))
        if value != shown:
            self.entries[name] = value
        return value


def _titled(titles: Mapping[T, str]) -> Callable[[T], str]:
    def title(value: T) -> str:
        if value in titles:
            return titles[value]
        return f"{Path(value).name} (not found)" if isinstance(value, str) and Path(value).is_absolute() else str(value)

    return title


def draft_named(token: str, run: Run | None) -> Draft:
    """The visitor's draft of that name. If there is none, a new one that opens on `run`."""
    return _draft(workspace().folder, token, run)


@st.cache_resource(max_entries=1000, show_spinner=False)
def _draft(folder: Path, token: str, _run: Run | None) -> Draft:
    return Draft(token, _run, _run.request() if _run else None)
