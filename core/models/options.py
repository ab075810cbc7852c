"""What a user may say about a model that its file leaves out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from core.base.errors import InputError
from core.base.settings import Settings

HUB_PREFIX = "timm/"
"""A source that starts like this, and is no file, names one of timm's own models on the Hugging Face hub."""

MODEL_SUFFIXES = (".onnx", ".safetensors", ".pt", ".pth", ".th", ".ckpt", ".bin", ".tar", ".pkl", ".pt2", ".ts")
KERAS_SUFFIXES = (".h5", ".hdf5", ".keras", ".pb", ".tflite")


class ModelOptions(Settings):
    """The network is fed (pixel_scale · x − mean) / std, where x is an image in [0, 1] or a row of a table."""

    arch: str | None = Field(
        default=None,
        title="Architecture",
        description="For a file of weights alone: a torchvision or timm name, or my_net.py:Net (which needs trust).",
    )
    input_shape: tuple[Annotated[int, Field(ge=1)], ...] | None = Field(
        default=None,
        title="Input shape",
        description="Channels,height,width, or the number of columns. By default it comes from the file or the data.",
    )
    mean: tuple[float, ...] | None = Field(
        default=None,
        title="Mean",
        description="Subtracted from the input: one number, or one a channel (red first) or column.",
    )
    std: tuple[Annotated[float, Field(gt=0)], ...] | None = Field(
        default=None,
        title="Standard deviation",
        description="The input is then divided by this: one number, or one a channel or column.",
    )
    pixel_scale: float | None = Field(
        default=None,
        gt=0,
        title="Value of white",
        description="1 or 255, before the mean and deviation. By default 255 if either of those is above 2.",
    )
    transpose: bool = Field(
        default=False, title="Transposed images", description="Swap rows and columns, as MATLAB models expect."
    )
    bgr: bool = Field(default=False, title="Blue first", description="Feed colours as BGR, as OpenCV and Caffe do.")
    channels_last: bool = Field(
        default=False, title="Channels last", description="Feed height × width × channels, if the file does not say so."
    )
    classes: tuple[str, ...] = Field(
        default=(),
        title="Classes",
        description="What the outputs mean: every name in order, as in cat,dog; "
        "or some names with the numbers of their outputs from 0, as in cat=3,dog=5.",
    )
    trust: bool = Field(
        default=False,
        title="Trust this file",
        description="Let the model's file run its own code on this machine. Only for files that you made or trust.",
    )
    options_for: dict[Annotated[str, BeforeValidator(str)], "ModelOptions"] = Field(
        default_factory=dict,
        title="Options of one model",
        description="The model options that follow are for this model alone, in place of those that came before.",
    )

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def of(self, source: object) -> "ModelOptions":
        """The options for one of a run's models: its own if it has any, and otherwise the common ones."""
        for name, own in self.options_for.items():
            if _is_named(source, name):
                return own.model_copy(update={"options_for": {}})
        return self.model_copy(update={"options_for": {}})

    def require_among(self, sources: Iterable[object]) -> None:
        """Options for a model that the run does not have would be passed over in silence."""
        sources = list(sources)
        for name in self.options_for:
            if not any(_is_named(source, name) for source in sources):
                raise InputError(f"Options are given for {name:.200}, which is none of the models. Spell it alike.")

    @property
    def gives_values(self) -> bool:
        """Whether the user has said how pixel values are scaled, so that it must not be guessed."""
        return any(value is not None for value in (self.mean, self.std, self.pixel_scale))

    @property
    def gives_order(self) -> bool:
        """Whether the user has said how pixels are ordered."""
        return self.transpose or self.bgr or self.channels_last


AS_SAVED = ModelOptions()


def _is_named(source: object, name: str) -> bool:
    return isinstance(source, str | Path) and Path(source) == Path(name)


def require_no_model(options: ModelOptions, method: str) -> None:
    """All methods are called alike, but one that is given no model must not pass over what is said about one."""
    if options != AS_SAVED:
        raise InputError(f"{method} is given no model, so model_options do not apply.")
