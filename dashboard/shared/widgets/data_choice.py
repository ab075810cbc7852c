"""A source that a form's data picker has chosen."""

from dataclasses import dataclass

from streamlit.delta_generator import DeltaGenerator

from core.data.options import DataOptions, Part


@dataclass(frozen=True, eq=False)
class ChosenSource:
    name: str
    """Of its option in the request. A second source's own options have it as their prefix."""
    source: str
    part: Part | None
    fewest: int
    """The fewest examples that the run can use."""
    opened_options: DataOptions
    """What its reading options start on."""
    headline: DeltaGenerator | None = None
    """Room for a sentence on the source. None if there is nothing to read yet."""
    fold: DeltaGenerator | None = None
    """Room for its options, once it has been opened or if any of them is set."""
    shows_preview: bool = False
