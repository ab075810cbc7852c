"""The two stages of a step: rebuild normal data, then pull the codes towards the prior."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from core.anomaly.memory import entropy
from core.anomaly.networks import DenseEnsemble, MemAAE
from core.base.progress import Progress
from core.training.adam import Adam

CURVE_POINTS = 50
BETAS = (0.9, 0.99)
"""Adam's β₁ and β₂. Round numbers, with no recorded tuning."""


class Adversary:
    """A discriminator that learns to tell ẑ from a sample of N(0, I), and the encoder and memory as its generator."""

    def __init__(self, network: MemAAE, device: torch.device) -> None:
        self.network = network
        self.discriminator = DenseEnsemble(network.members, (network.code, 32, 16, 1)).to(device)
        self.discriminator_optimiser = Adam(self.discriminator.parameters(), BETAS)
        self.generator_optimiser = Adam(network.parameters(), BETAS)

    def step(self, inputs: Tensor, rate: float) -> dict[str, Tensor]:
        codes, _ = self.network.recall(inputs)
        prior = torch.randn(codes.shape).to(codes.device)
        real, fake = self.discriminator(torch.cat([prior, codes.detach()], 1)).chunk(2, 1)
        # softplus(−t) = −log sigmoid(t): the binary cross-entropy, from logits.
        discriminator_loss = (functional.softplus(-real) + functional.softplus(fake)).mean() / 2
        self.discriminator_optimiser.descend(discriminator_loss, rate)
        generator_loss = functional.softplus(-self.discriminator(codes)).mean()
        self.generator_optimiser.descend(generator_loss, rate * self.network.hyper.adversarial_rate)
        return {"Discriminator": discriminator_loss.detach(), "Generator": generator_loss.detach()}


def train(network: MemAAE, x: Tensor, progress: Progress) -> dict[str, list[float]]:
    """Train on normal examples `x` and return the loss curves. Draws on the CPU's global generator, on any device."""
    hyper = network.hyper
    optimiser = Adam(network.parameters(), BETAS)
    adversary = Adversary(network, x.device) if hyper.adversarial_every else None
    batches = torch.randint(len(x), (hyper.steps, hyper.batch_size)).to(x.device)
    curves: dict[str, list[float]] = {}
    losses: dict[str, Tensor] = {}
    network.train()
    for step, batch in enumerate(batches):
        rate = hyper.learning_rate * (1 if hyper.paper else _schedule((step + 0.5) / hyper.steps))
        inputs = network.present(x[batch])
        rebuilt, _, weights = network(inputs)
        error = functional.mse_loss(rebuilt, inputs)
        optimiser.descend(error if weights is None else error + hyper.entropy_weight * entropy(weights), rate)
        losses["Reconstruction"] = error.detach()
        if adversary and step % hyper.adversarial_every == 0:
            losses |= adversary.step(inputs, rate)
        if step % math.ceil(hyper.steps / CURVE_POINTS) == 0:
            for name, loss in losses.items():
                curves.setdefault(name, []).append(loss.item())
                progress.point(name, curves[name][-1])
        progress(step / hyper.steps)
    network.eval().zero_grad()
    return curves


def _schedule(fraction: float) -> float:
    """A short warm-up, then a straight line down to zero."""
    return min(fraction / 0.05, (1 - fraction) / 0.95)
