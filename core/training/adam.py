"""PyTorch's AdamW through its functional form. The class form spends seconds importing PyTorch's compiler."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam


@dataclass(frozen=True)
class _State:
    weight: Tensor
    mean: Tensor
    square: Tensor
    count: Tensor


class Adam:
    def __init__(
        self, weights: Iterable[Tensor], betas: tuple[float, float] = (0.9, 0.999), weight_decay: float = 0.0
    ) -> None:
        self.weights, self.betas, self.weight_decay = list(weights), betas, weight_decay
        self._states = [
            _State(weight, torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros((), dtype=torch.float))
            for weight in self.weights
        ]

    def descend(self, loss: Tensor, rate: float) -> None:
        """One step down this loss. Other tensors that it depends on get no gradient."""
        for weight in self.weights:
            weight.grad = None
        loss.backward(inputs=self.weights)
        self.step(rate)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move each weight that has a gradient, which must be laid out in memory as the weight is."""
        moving = [state for state in self._states if state.weight.grad is not None]
        adam(
            [state.weight for state in moving],
            [weight.grad for weight in self.weights if weight.grad is not None],
            [state.mean for state in moving],
            [state.square for state in moving],
            [],
            [state.count for state in moving],
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
