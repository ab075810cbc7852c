"""What a visitor has chosen in a form's data pickers. It outlasts the folds in which it was set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.data.options import AS_FOUND, AS_THE_FIRST, DataOptions, Part, SourceOptions


@dataclass(frozen=True, eq=False)
class ChosenSource:
    key: str
    source: str
    part: Part | None
    is_upload: bool
    headline: DeltaGenerator | None = None
    """Room for a sentence on the source. None if there is nothing to read yet."""
    fold: DeltaGenerator | None = None
    """Room for its preview and options, while that is open."""

    @property
    def own_options(self) -> SourceOptions:
        return st.session_state.get(f"{self.key}.own", AS_THE_FIRST)

    def keep_own(self, options: SourceOptions) -> None:
        st.session_state[f"{self.key}.own"] = options

    @property
    def joint_options(self) -> DataOptions:
        """What the columns mean and the size of images. They are kept with a form's first source."""
        return st.session_state.get(f"{self.key}.joint", AS_FOUND)

    def keep_joint(self, options: DataOptions) -> None:
        st.session_state[f"{self.key}.joint"] = options


class ChosenOptions(NamedTuple):
    shared: DataOptions
    """The first source's, which the others follow."""
    others: list[SourceOptions]
    """What differs for each later source."""


def kept_options(chosen: Sequence[ChosenSource]) -> ChosenOptions:
    first, *others = chosen
    return ChosenOptions(first.joint_options.overridden(first.own_options), [one.own_options for one in others])
