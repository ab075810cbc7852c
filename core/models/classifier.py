"""A network together with all that is needed to feed it and to read its output."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.base.result import fingerprint


class Classifier(nn.Module):
    """Maps images (N, C, H, W) in [0, 1], or rows (N, D) in the user's units, to logits (N, K).

    Preprocessing happens inside, so every distance measured on a Classifier is in the user's own units.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        input_shape: Sequence[int],
        class_names: Sequence[str],
        *,
        mean: Sequence[float] = (0.0,),
        std: Sequence[float] = (1.0,),
        bounds: tuple[float, float] | None = None,
        name: str = "model",
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.network = network
        self.input_shape = tuple(input_shape)
        self.class_names = tuple(class_names)
        self.bounds = bounds or ((0.0, 1.0) if self.takes_images else (-math.inf, math.inf))
        self.name = name
        self.notes = tuple(notes)
        per_channel = (-1, 1, 1) if self.takes_images else (-1,)
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(per_channel))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32).view(per_channel))
        self._normalises = any(mean) or any(value != 1 for value in std)

    @property
    def takes_images(self) -> bool:
        return len(self.input_shape) == 3

    def forward(self, x: Tensor) -> Tensor:
        return self.network((x - self.mean) / self.std if self._normalises else x)

    @torch.no_grad()
    def logits(self, x: Tensor) -> Tensor:
        """`forward` without gradients, a few inputs at a time, on the model's device. The result is on x's device."""
        chunk = max(1, min(4096, 2**18 // math.prod(self.input_shape)))
        return torch.cat([self(part.to(self.mean.device)) for part in x.split(chunk)]).to(x.device)

    def fingerprint(self) -> str:
        return fingerprint(*(value.detach().float().cpu().numpy() for value in self.state_dict().values()))
