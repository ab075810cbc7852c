"""Settings are declared once, as pydantic fields, and serve the API, the flags and the widgets.

A field's `title` labels its widget, its `description` is the help text, and `ge`, `gt`, `le` and `lt` are its limits.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

POSITIONAL = "positional"
"""`Annotated[str, POSITIONAL]` makes a field an argument of its command instead of a flag."""


@dataclass(frozen=True)
class Prefix:
    """`Annotated[SourceOptions, Prefix("test")]` names the nested settings' flags --test-sheet and so on."""

    word: str


Device = Literal["auto", "cpu", "cuda"]
DeviceSetting = Annotated[
    Device, Field(title="Device", description="Where to compute. auto uses a GPU if there is one that can do the work.")
]


class Settings(BaseModel):
    """Frozen, validated values. Settings nested in settings become flags of the same command."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Config(Settings):
    """What every method's settings have in common."""

    seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        title="Seed",
        description="The same seed gives the same numbers on the same CPU. On a GPU they can vary a little.",
    )
    device: DeviceSetting = "auto"
