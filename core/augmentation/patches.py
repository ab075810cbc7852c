"""Training the generator, and drawing patches with it ahead of the students' training."""

import math
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from core.augmentation.experiment import Experiment, load_weights, weights_of
from core.augmentation.gan import Generator, build_discriminator, mean_colour, resize
from core.augmentation.regions import random_corners, square_side
from core.base.progress import Progress
from core.base.records import Array, Record
from core.base.seeds import borrowed_global_seed
from core.data.images.levels import as_bytes
from core.training.adam import Adam
from core.training.cost import forward_seconds
from core.training.loop import Schedule, reduced_precision

# The paper gives no generator loss, and no tuning of these numbers is on record. The error that they reach is under
# "Patches and cost" in docs/figures.md.
ADVERSARIAL_WEIGHT = 1e-3
EPOCH_IMAGES, EPOCH_STEPS = 2048, 64
CPU_EPOCH_PIXELS = 2**24
STEP_SECONDS = 5e-3
"""What a step takes beyond its arithmetic."""
RATE_TIMES_WIDTH = 0.016
"""The learning rate is this divided by the generator's width."""
BETAS = (0.8, 0.99)
MOST_VIEWS, BANK_BYTES = 8, 2**28
"""Round limits on the patches that are drawn ahead: for one image, and in all."""


class TrainedGenerator(Record):
    width: int
    snapshots: dict[int, dict[str, Array]]
    """Its weights after some of its epochs, the last among them."""
    errors: list[float]
    """After each epoch, the root mean squared distance of held-out drawings from their targets."""
    fill_error: float
    """The same for a patch of each image's mean colour."""
    seconds: float

    def restore(self, experiment: Experiment, epoch: int | None = None) -> Generator:
        with borrowed_global_seed(0):
            generator = _new_generator(experiment, self.width)
        load_weights(generator, self.snapshots[max(self.snapshots) if epoch is None else epoch])
        return generator


def _new_generator(experiment: Experiment, width: int) -> Generator:
    generator = Generator(experiment.shape, width, experiment.config.patch_target == "inpaint")
    return generator.to(experiment.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _width(experiment: Experiment) -> int:
    return experiment.config.generator_width or (32 if experiment.device.type == "cuda" else 8)


def _batch_size(experiment: Experiment) -> int:
    images = min(EPOCH_IMAGES, len(experiment.training))
    if experiment.device.type == "cpu":
        images = min(images, CPU_EPOCH_PIXELS // math.prod(experiment.shape[1:]))
    return max(8, images // EPOCH_STEPS)


def generator_seconds(experiment: Experiment) -> float:
    """An estimate of its training. The discriminator and the two optimisers make a step about five passes."""
    with borrowed_global_seed(0):
        generator = _new_generator(experiment, _width(experiment))
    one = forward_seconds(nn.Sequential(generator.encoder, generator.decoder), experiment.tensor(np.arange(1)))
    return experiment.config.generator_epochs * EPOCH_STEPS * (5 * one * _batch_size(experiment) + STEP_SECONDS)


def train_generator(experiment: Experiment, seed: int, progress: Progress) -> TrainedGenerator:
    """Minimise |G - target|² - 0.001 log D(G). Masks are of all sizes, so one generator serves a sweep."""
    start, config = perf_counter(), experiment.config
    width, batch = _width(experiment), _batch_size(experiment)
    schedule, steps = Schedule(epochs=config.generator_epochs), config.generator_epochs * EPOCH_STEPS
    kept = {0, 1, math.ceil(schedule.epochs / 3), schedule.epochs}
    held_out = experiment.chunks(experiment.testing[:: len(experiment.testing) // 256 + 1])
    random = np.random.default_rng(seed)
    with borrowed_global_seed(seed), torch.enable_grad():
        generator = _new_generator(experiment, width)
        discriminator = build_discriminator(experiment.shape[0], generator.size, width).to(experiment.device)
        adversarial = _AdversarialTraining(generator, discriminator)
        snapshots, errors = {0: _copy(generator)}, []
        for step in range(steps):
            images = experiment.tensor(random.choice(experiment.training, batch))
            side = square_side(random.uniform(1 / 16, 1 / 2), images.shape)
            adversarial.step(images, side, rate=RATE_TIMES_WIDTH / width * schedule.factor(step, steps))
            progress((step + 1) / steps)
            if (step + 1) % EPOCH_STEPS == 0:
                error, fill_error = _errors(experiment, generator, held_out)
                errors.append(error)
                progress.point("Patch error", error)
                if len(errors) in kept:
                    snapshots[len(errors)] = _copy(generator)
    seconds = perf_counter() - start
    return TrainedGenerator(width=width, snapshots=snapshots, errors=errors, fill_error=fill_error, seconds=seconds)


def _copy(generator: Generator) -> dict[str, np.ndarray]:
    return {name: value.copy() for name, value in weights_of(generator).items()}


class _AdversarialTraining:
    def __init__(self, generator: Generator, discriminator: nn.Module) -> None:
        self.generator, self.discriminator = generator, discriminator
        self.generator_optimiser = Adam(generator.parameters(), BETAS)
        self.discriminator_optimiser = Adam(discriminator.parameters(), BETAS)

    def step(self, images: Tensor, side: int, rate: float) -> None:
        """One step for the generator, then one for the discriminator."""
        corners = random_corners(images, side)
        target = self.generator.target(images, corners, side)
        with reduced_precision(self.generator):
            drawn = self.generator(images, corners, side)
        adversarial_loss = softplus(-self.discriminator(drawn)).mean()
        self.generator_optimiser.descend(mse_loss(drawn, target) + ADVERSARIAL_WEIGHT * adversarial_loss, rate)
        real, fake = self.discriminator(target), self.discriminator(drawn.detach())
        self.discriminator_optimiser.descend(softplus(-real).mean() + softplus(fake).mean(), rate)


@torch.no_grad()
def _errors(experiment: Experiment, generator: Generator, chunks: list[np.ndarray]) -> tuple[float, float]:
    side, squares = square_side(experiment.mask_size, experiment.shape), []
    with borrowed_global_seed(0):
        for images in map(experiment.tensor, chunks):
            corners = random_corners(images, side)
            target = generator.target(images, corners, side)
            fills = (generator(images, corners, side), mean_colour(images, corners, side))
            squares.append(torch.stack([(fill - target).square().mean((1, 2, 3)) for fill in fills], 1))
    drawn, filled = torch.cat(squares).mean(0).sqrt().tolist()
    return drawn, filled


@torch.no_grad()
def draw_bank(experiment: Experiment, generator: Generator, side: int, views: int, seed: int) -> tuple[Tensor, Tensor]:
    """A few patches for each of the user's images: bytes (N, V, C, side, side), and their corners (N, V, 2)."""
    views = max(1, min(views, MOST_VIEWS, BANK_BYTES // (experiment.own * experiment.shape[0] * side**2)))
    patches, places = [], []
    with borrowed_global_seed(seed), reduced_precision(generator):
        for images in map(experiment.tensor, experiment.chunks(np.arange(experiment.own))):
            corners = [random_corners(images, side) for _ in range(views)]
            drawn = torch.stack([resize(generator(images, corner, side), side) for corner in corners], 1)
            patches.append(as_bytes(drawn))
            places.append(torch.stack(corners, 1))
    return torch.from_numpy(np.concatenate(patches)), torch.cat(places)
