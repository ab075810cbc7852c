"""Networks that netassay trains itself, each described by a blueprint that can be stored with its weights."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor, nn

from core.base.seeds import borrowed_global_seed
from core.base.settings import Settings
from core.training import on_encoder, vision

_Side = Annotated[int, Field(ge=0, le=1024)]


class Blueprint(Settings):
    architecture: str
    input_shape: tuple[int, ...]
    classes: int
    width: int
    activation: Literal["relu", "bounded-relu"] = "relu"
    input_levels: int | None = None
    """Round inputs to this many levels first. It hides gradients without making the network any safer."""
    backbone: str = ""
    """timm's name, for the architectures that are built on one of its networks."""
    size: tuple[_Side, _Side] = (0, 0)
    """The size at which an encoder sees the images. `width` is then the number of its features."""


class Quantise(nn.Module):
    """Rounds to evenly spaced levels in [0, 1], so the gradient is zero almost everywhere."""

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.steps = levels - 1

    def forward(self, x: Tensor) -> Tensor:
        return (x * self.steps).round() / self.steps


def _activation(plan: Blueprint) -> nn.Module:
    return nn.ReLU(inplace=True) if plan.activation == "relu" else nn.Hardtanh(0.0, 1.0)


def _mlp(plan: Blueprint) -> nn.Module:
    """One hidden layer, for images or rows."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(plan.input_shape), plan.width),
        _activation(plan),
        nn.Linear(plan.width, plan.classes),
    )


def _cnn(plan: Blueprint) -> nn.Module:
    """Two convolutions, each followed by max-pooling, and one hidden layer."""
    channels, height, width = plan.input_shape
    return nn.Sequential(
        nn.Conv2d(channels, plan.width, 3, padding=1),
        nn.MaxPool2d(2),
        _activation(plan),
        nn.Conv2d(plan.width, 2 * plan.width, 3, padding=1),
        nn.MaxPool2d(2),
        _activation(plan),
        nn.Flatten(),
        nn.Linear(2 * plan.width * (height // 4) * (width // 4), 4 * plan.width),
        _activation(plan),
        nn.Linear(4 * plan.width, plan.classes),
    )


def _strided(plan: Blueprint) -> nn.Module:
    """`cnn` with strides in place of pooling, which is several times faster."""
    channels, height, width = plan.input_shape
    return nn.Sequential(
        nn.Conv2d(channels, plan.width, 4, 2, 1),
        _activation(plan),
        nn.Conv2d(plan.width, 2 * plan.width, 3, 2, 1),
        _activation(plan),
        nn.Flatten(),
        nn.Linear(2 * plan.width * ((height // 2 + 1) // 2) * ((width // 2 + 1) // 2), 4 * plan.width),
        _activation(plan),
        nn.Linear(4 * plan.width, plan.classes),
    )


def _backbone(plan: Blueprint) -> Any:
    import timm

    # A name with a prefix would send timm to a hub or a folder.
    if ":" in plan.backbone or not timm.is_model(plan.backbone):
        raise ValueError(f"timm has no network named {plan.backbone:.100}")
    return timm.create_model(plan.backbone, pretrained=False)


def _timm(plan: Blueprint) -> nn.Module:
    network = _backbone(plan)
    network.reset_classifier(plan.classes)
    on_encoder.fix_size(network, plan.input_shape[1:])
    return network


def _on_encoder(plan: Blueprint, dense: bool) -> nn.Module:
    trunk = on_encoder.Trunk(_backbone(plan), plan.input_shape, plan.size, dense)
    return on_encoder.OnEncoder(trunk, on_encoder.build_top(plan.width, plan.input_shape[0], plan.classes, dense))


ARCHITECTURES: dict[str, Callable[[Blueprint], nn.Module]] = {
    "mlp": _mlp,
    "cnn": _cnn,
    "strided": _strided,
    "convnet": lambda plan: vision.convnet(plan.input_shape, plan.classes, plan.width),
    "se-resnet-50": lambda plan: vision.se_resnet_50(plan.input_shape, plan.classes),
    "unet": lambda plan: vision.UNet(plan.input_shape, plan.classes, plan.width),
    "deeplabv3+": lambda plan: vision.DeepLab(plan.input_shape, plan.classes),
    "timm": _timm,
    "encoder-head": lambda plan: _on_encoder(plan, dense=False),
    "encoder-decoder": lambda plan: _on_encoder(plan, dense=True),
}


def build_network(plan: Blueprint, seed: int = 0) -> nn.Module:
    with borrowed_global_seed(seed):
        network = ARCHITECTURES[plan.architecture](plan)
    return nn.Sequential(Quantise(plan.input_levels), network) if plan.input_levels else network
