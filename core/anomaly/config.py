"""The settings of an anomaly detector."""

from typing import Literal

from pydantic import Field

from core.base.settings import Config
from core.models.pretrained.names import DEFAULT_ENCODER

USUAL_RATE = 0.05
"""The customary 1 in 20."""


class AnomalyConfig(Config):
    false_alarm_rate: float | None = Field(
        default=None,
        gt=0,
        le=0.5,
        title="False-alarm rate",
        description="The share of normal items that may be flagged by mistake. "
        "Left empty, it is 0.05 (1 in 20), or the rate that a detector was saved with.",
    )
    normal: tuple[str, ...] = Field(
        default=(),
        title="Normal labels",
        description="The labels that mean normal. Left empty, they are 0, normal, good, ok and the like.",
    )
    preset: Literal["default", "paper"] = Field(
        default="default",
        title="Preset",
        description="paper builds MemAAE as it was published. default is faster and finds more anomalies.",
    )
    pretrained: bool = Field(
        default=True,
        title="Pretrained features",
        description="Judge photographs patch by patch, through a pretrained network that is downloaded once. "
        "Without it they are shrunk to 64 pixels, which hides small defects.",
    )
    encoder: str = Field(
        default=DEFAULT_ENCODER,
        title="Pretrained network",
        description="A timm name, or a folder that timm saved.",
    )
    memory: bool = Field(
        default=True,
        title="Memory",
        description="Rebuild items from remembered normal patterns. Without it, this is an adversarial autoencoder.",
    )
    adversarial: bool = Field(
        default=True,
        title="Adversarial stage",
        description="Pull the codes towards a normal distribution. Without it, this is MemAE.",
    )
    slots: int | None = Field(
        default=None,
        ge=1,
        le=4096,
        title="Memory slots",
        description="How many normal patterns the memory holds. Left empty, it suits the data.",
    )
    steps: int | None = Field(
        default=None,
        ge=1,
        le=100_000,
        title="Training steps",
        description="How many batches to train on. Left empty, it suits the data.",
    )
    baselines: bool = Field(
        default=True,
        title="Compare with other detectors",
        description="Where there are labels, also run Isolation Forest, one-class SVM, LOF and kNN on the same split.",
    )
    sweep: bool = Field(
        default=False,
        title="Memory-size sweep",
        description="Where there are labels, train again with memories of several sizes and compare them.",
    )

    @property
    def wants_features(self) -> bool:
        """Whether photographs are seen through the encoder. The paper's networks work on pixels."""
        return self.pretrained and self.preset != "paper"

    @property
    def rate(self) -> float:
        return self.false_alarm_rate or USUAL_RATE
