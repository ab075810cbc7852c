"""Temperature scaling (Guo et al., 2017): one divisor of the logits, which changes no answer."""

import copy

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn

_TEMPERATURES = np.geomspace(1 / 64, 64, 241)


def fit_temperature(logits: np.ndarray, targets: np.ndarray) -> float:
    """The T at which softmax(logits / T) best predicts the targets. Both are (N, K), of examples not trained on.

    As in Platt's scaling, the targets are smoothed by 1 / (N + 2), so that a set without mistakes gives no certainty.
    """
    doubt = 1 / (len(targets) + 2)
    smoothed = (1 - doubt) * targets + doubt * (1 - targets) / (targets.shape[1] - 1)
    # A class that is ruled out altogether would otherwise decide the fit.
    spread = np.maximum(logits - logits.max(1, keepdims=True), -1e4)
    losses = [-np.sum(smoothed * log_softmax(spread / each, 1)) for each in _TEMPERATURES]
    return float(_TEMPERATURES[np.argmin(losses)])


class Divided(nn.Module):
    def __init__(self, inner: nn.Module, temperature: float) -> None:
        super().__init__()
        self.inner, self.temperature = inner, temperature

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x) / self.temperature


def last_linear(network: nn.Module) -> nn.Linear | None:
    return next((layer for layer in reversed(list(network.modules())) if isinstance(layer, nn.Linear)), None)


@torch.no_grad()
def divide_last_layer(network: nn.Module, temperature: float) -> nn.Module:
    """A copy in the same architecture. Its logits are divided only if they come straight from its last matrix."""
    divided = copy.deepcopy(network)
    for weight in reversed(list(divided.parameters())):
        weight.div_(temperature)
        if weight.ndim > 1:
            break
    return divided
