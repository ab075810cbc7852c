"""The one training loop, for classifiers and segmenters."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from core.base.devices import has_bfloat16
from core.base.progress import SILENT, Progress
from core.base.seeds import borrowed_global_seed, derive, make_generator
from core.training.adam import Adam
from core.training.fine_tuning import RelativeAdam
from core.training.muon import Muon, normalised_filters

Batches = Callable[[Tensor], tuple[Any, Tensor]]
"""Positions (B,) -> inputs and targets. Targets are class numbers, or probabilities with classes on axis 1."""
WARM_UP_SHARE = 0.05
"""Of the steps. Like the defaults of `Schedule`, a round number with no recorded tuning."""
FEWEST_BFLOAT16_WEIGHTS = 50_000
"""A round number, between the small networks that bfloat16 does not speed up and those that it does."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """AdamW, with a short warm-up and cosine annealing in `cycles` cycles, each twice as long as the last."""

    epochs: int
    batch_size: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    cycles: int = 1
    filter_rate: float = 0.1
    """Muon's rate. It takes AdamW's place for the convolutions of batch-normalised networks, unless it is 0."""
    full_precision: bool = False
    """Never use bfloat16. On a CPU, it makes the gradients of small depthwise convolutions three times as slow."""

    def factor(self, step: int, steps: int) -> float:
        """The share of the full rates that this step uses."""
        warm_up = min(1.0, (step + 1) / (WARM_UP_SHARE * steps))
        # Cycle c runs from 2^c to 2^(c + 1) on this clock, so the mantissa is the phase within the cycle.
        mantissa, _ = math.frexp(1 + (2**self.cycles - 1) * step / steps)
        return warm_up * (1 + math.cos(math.pi * (2 * mantissa - 1))) / 2


def reduced_precision(network: nn.Module) -> torch.autocast:
    """bfloat16 where it is faster: on hardware that has it, for networks whose arithmetic outweighs the casts."""
    weights = list(network.parameters())
    pays = has_bfloat16(weights[0].device) and sum(weight.numel() for weight in weights) > FEWEST_BFLOAT16_WEIGHTS
    return torch.autocast(weights[0].device.type, torch.bfloat16, enabled=pays)


def train(
    network: nn.Module,
    size: int,
    batches: Batches,
    schedule: Schedule,
    seed: int,
    *,
    loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.cross_entropy,
    tuned: Sequence[nn.Parameter] = (),
    progress: Progress = SILENT,
    curve: str = "Training loss",
) -> list[float]:
    """Train in place, on the network's device, on `size` examples. Returns each epoch's mean loss.

    With `tuned`, only those weights are trained, by `RelativeAdam`, and normalisation keeps its statistics.
    """
    device = next(network.parameters()).device
    generator = make_generator(seed, 0, device=device)
    descend = _fine_tuning(network, tuned, schedule) if tuned else _from_scratch(network, schedule)
    # Batches of nearly equal size: a last batch of one example would break batch normalisation.
    per_epoch = math.ceil(size / schedule.batch_size)
    steps = schedule.epochs * per_epoch
    precision = nullcontext() if schedule.full_precision else reduced_precision(network)
    losses = []
    with borrowed_global_seed(derive(seed, 1)), torch.enable_grad():
        for epoch in range(schedule.epochs):
            total = torch.zeros((), device=device)
            order = torch.randperm(size, generator=generator, device=device)
            for step, positions in enumerate(order.tensor_split(per_epoch), epoch * per_epoch):
                inputs, targets = batches(positions)
                with precision:
                    logits = network(inputs)
                value = loss(logits.float(), targets)
                network.zero_grad()
                value.backward()
                descend(schedule.factor(step, steps))
                total += value.detach()
                progress((step + 1) / steps)
            losses.append(total.item() / per_epoch)
            progress.point(curve, losses[-1])
    if not tuned:
        network.to(memory_format=torch.contiguous_format)
    network.eval().zero_grad()
    return losses


def _from_scratch(network: nn.Module, schedule: Schedule) -> Callable[[float], None]:
    """Ready the network, and give the function that takes a step at some share of the full rates."""
    network.to(memory_format=torch.channels_last).train()
    muon = Muon(normalised_filters(network) if schedule.filter_rate else [])
    others = [weight for weight in network.parameters() if weight not in muon.velocities]
    adam = Adam(others, weight_decay=schedule.weight_decay)

    def descend(factor: float) -> None:
        adam.step(schedule.learning_rate * factor)
        muon.step(schedule.filter_rate * factor)

    return descend


def _fine_tuning(network: nn.Module, tuned: Sequence[nn.Parameter], schedule: Schedule) -> Callable[[float], None]:
    network.eval().requires_grad_(False)
    for weight in tuned:
        weight.requires_grad_()
    adam = RelativeAdam(tuned)
    return lambda factor: adam.step(schedule.learning_rate * factor)
