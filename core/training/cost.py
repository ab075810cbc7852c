"""How long a network takes, estimated from its arithmetic, so that a plan is the same on every machine and day."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# Fitted to one AVX2 core's times for DINOv2-S, ResNet-18, MobileNetV4 and the small network at two widths.
_SECONDS_A_PRODUCT = 2 / 70e9
_SECONDS_A_VALUE = 2e-9
_LAYERS = ("conv1d", "conv2d", "conv3d", "linear")


class _Counter(TorchFunctionMode):
    seconds = 0.0

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        if name in _LAYERS and len(args) > 1:
            self.seconds += result.numel() * (args[1].shape[1:].numel() * _SECONDS_A_PRODUCT + _SECONDS_A_VALUE)
        elif name == "matmul":
            self.seconds += result.numel() * (args[0].shape[-1] * _SECONDS_A_PRODUCT + _SECONDS_A_VALUE)
        return result


def forward_seconds(network: nn.Module, example: Tensor | tuple[Tensor, ...]) -> float:
    """For one pass of this input on one core, with the network in evaluation mode. A training step is three passes."""
    with torch.no_grad(), _Counter() as counter:
        network(example)
    return max(counter.seconds, 1e-6)
