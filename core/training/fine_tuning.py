"""Training a network that has already learnt something, whatever it was built or saved with."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from core.training.adam import Adam

_FEWEST_INPUTS = 64
"""A round number, which keeps the steps of first and depthwise layers near those of the rest."""


def tunable_weights(network: nn.Module, share: float = 1.0) -> list[nn.Parameter]:
    """The matrices and filters of the last layers, which hold about this share of them all.

    Vectors are left alone, since in an ONNX graph a bias cannot be told from a variance or from the input's mean.
    """
    weights = [weight for weight in network.parameters() if sum(size > 1 for size in weight.shape) > 1]
    left, chosen = share * sum(weight.numel() for weight in weights), []
    for weight in reversed(weights):
        if left > 0:
            chosen.append(weight)
        left -= weight.numel()
    return chosen[::-1]


class RelativeAdam:
    """Adam with a rate for each layer: rate · rms(weight) / √(inputs of a unit · layers).

    A step then changes the network's output by about the same share, whatever its depth and width, and however
    normalisation was folded into its weights.
    """

    def __init__(self, weights: Sequence[nn.Parameter]) -> None:
        self._layers = []
        for weight in weights:
            size = float(weight.detach().square().mean().sqrt())
            inputs = max(weight[0].numel(), _FEWEST_INPUTS)
            self._layers.append((Adam([weight]), size / math.sqrt(inputs * len(weights))))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for adam, scale in self._layers:
            adam.step(rate * scale)
