"""Proved radii and certified accuracy."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from core.base.devices import true_float32
from core.base.norms import Norm
from core.bounds.capture import capture
from core.bounds.graph import NoProof
from core.bounds.plan import Plan
from core.bounds.propagate import Propagation
from core.bounds.region import Region
from core.bounds.search import holds_within, largest_radius
from core.models.classifier import Classifier

__all__ = ["NoProof", "Prover"]


class Prover:
    """Proves that no change within a radius, and within the model's bounds, lets another class reach a class's logit.

    It works on the model's device, from the weights as they are when it is made. Raises NoProof.
    A `scale` (input-shaped, ≥ 0) measures a change as ‖δ / scale‖, and a scale of 0 freezes that value.
    """

    def __init__(self, model: Classifier) -> None:
        self._bounds, self._device = model.bounds, model.mean.device
        with torch.no_grad(), true_float32():
            self._plan = Plan(capture(model))

    def radii(
        self,
        inputs: Tensor,
        classes: Tensor,
        norm: Norm,
        *,
        targets: Tensor | None = None,
        upper: Tensor | None = None,
        scale: Tensor | None = None,
    ) -> Tensor:
        """(B,): the proved radius of each input, against every other class or only against its entry in `targets`.

        It is 0 where the class does not lead. It never exceeds `upper` (B,), an attack's distance or a cap; without
        one, it is infinite where no change at all can close the lead.
        """
        caps = [math.inf] * len(inputs) if upper is None else upper.nan_to_num(math.inf, math.inf).tolist()
        with torch.no_grad(), true_float32():
            problems = self._problems(inputs, classes, norm, targets, scale)
            radii = [largest_radius(*problem, cap) for problem, cap in zip(problems, caps, strict=True)]
        return torch.tensor(radii, dtype=torch.float32, device=inputs.device)

    def holds(self, inputs: Tensor, classes: Tensor, norm: Norm, eps: float, *, scale: Tensor | None = None) -> Tensor:
        """(B,) bool: whether each input is proved to keep its class under every change of at most `eps`."""
        with torch.no_grad(), true_float32():
            proved = [holds_within(*problem, eps) for problem in self._problems(inputs, classes, norm, None, scale)]
        return torch.tensor(proved, dtype=torch.bool, device=inputs.device)

    def cost(self, norm: Norm) -> float:
        """About how many multiply-adds one input's radius takes. One core does about 2e10 of them in a second.

        It is within a factor of two on small networks and too high on deep ones, where few neurons need a backward
        pass. `holds` takes up to about a third of it for an input.
        """
        return self._plan.cost(norm)

    def _problems(
        self, inputs: Tensor, classes: Tensor, norm: Norm, targets: Tensor | None, scale: Tensor | None
    ) -> Iterator[tuple[Propagation, Region]]:
        everyone = torch.arange(self._plan.graph[-1].size, device=self._device)
        for place, (x, own) in enumerate(zip(inputs, classes.tolist(), strict=True)):
            x = x.to(self._device, torch.float32)
            rivals = everyone[everyone != own] if targets is None else everyone[int(targets[place])][None]
            yield Propagation(self._plan, x, own, rivals), Region.around(x, self._bounds, norm, scale)
