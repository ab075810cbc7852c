"""The settings of a check of data."""

from typing import Literal

from pydantic import Field

from core.base.settings import Config
from core.models.pretrained.names import DEFAULT_ENCODER


class CheckConfig(Config):
    features: Literal["auto", "pretrained", "plain"] = Field(
        default="auto",
        title="Image features",
        description="pretrained sees what images show, and is downloaded once. plain uses edges and colours, and is "
        "much faster. auto takes plain for grey images of up to 64 pixels, and where nothing can be downloaded.",
    )
    encoder: str = Field(
        default=DEFAULT_ENCODER,
        title="Pretrained network",
        description="A timm name, or a folder that timm saved.",
    )
    side: int | None = Field(
        default=None,
        ge=28,
        le=518,
        title="Pixels a side",
        description="The size at which the pretrained network sees images. Larger is slower, and finds more. "
        "Left empty, it is 168, or 112 for a large set.",
    )
