"""Plain fine-tuning of the default encoder for a given processor time, on the split and labels that `augment` uses."""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
import torch

from core.augmentation.config import AugmentConfig
from core.augmentation.experiment import Experiment
from core.augmentation.preparation import prepare, read
from core.augmentation.regions import jitter
from core.data.together import Input
from core.models.pretrained.download import load_pretrained
from core.models.pretrained.names import DEFAULT_ENCODER
from core.training.features import size_near
from core.training.loop import Schedule, reduced_precision
from core.training.on_encoder import fix_size

BATCH, BODY_RATE, HEAD_RATE, WEIGHT_DECAY = 16, 1e-5, 1e-3, 0.05
_TICKS = 1000


def fine_tuned_error(experiment: Experiment, seconds: float) -> tuple[float, int]:
    """The test error in percent, and how many images were trained on. The rates follow a cosine over the time."""
    torch.manual_seed(experiment.config.seed)
    network = load_pretrained(DEFAULT_ENCODER, num_classes=experiment.classes)
    size = size_near(network, (experiment.shape[1], experiment.shape[2]))
    fix_size(network, size)
    torch.nn.init.zeros_(network.head.weight)
    mean, std = (torch.tensor(network.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
    body = [weight for name, weight in network.named_parameters() if not name.startswith("head.")]
    groups = [{"params": body}, {"params": network.head.parameters()}]
    optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)

    def logits(images: torch.Tensor) -> torch.Tensor:
        images = torch.nn.functional.interpolate(images, size, mode="bicubic", antialias=True)
        with reduced_precision(network):
            return network((images - mean) / std).float()

    order = np.random.default_rng(experiment.config.seed).permutation(experiment.training)
    start, seen = process_time(), 0
    while (spent := (process_time() - start) / seconds) < 1:
        for group, rate in zip(optimiser.param_groups, (BODY_RATE, HEAD_RATE), strict=True):
            group["lr"] = rate * Schedule(epochs=1).factor(int(spent * _TICKS), _TICKS)
        batch = order.take(range(seen, seen + BATCH), mode="wrap")
        images, labels = jitter(experiment.tensor(batch), torch.tensor(experiment.labels[batch]), flip=False)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits(images), labels).backward()
        optimiser.step()
        seen += BATCH
    with torch.no_grad():
        answers = torch.cat([logits(experiment.tensor(at)).argmax(1) for at in experiment.chunks(experiment.testing)])
    return 100 * float(np.mean(answers.numpy() != experiment.labels[experiment.testing])), seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, help="A folder for each class.")
    parser.add_argument("--seconds", type=float, required=True, help="What `best` took, with an empty cache.")
    parser.add_argument("--label-noise", type=float, nargs="+", default=[0, 0.2])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    sets = read(Input(arguments.photographs), None, AugmentConfig(device="cpu"))
    for seed in arguments.seeds:
        for noise in arguments.label_noise:
            experiment = prepare(*sets, AugmentConfig(seed=seed, label_noise=noise, device="cpu"))
            error, seen = fine_tuned_error(experiment, arguments.seconds)
            print(f"Seed {seed}, {noise:.0%} wrong labels: {error:.1f}% error after {seen} images", flush=True)


if __name__ == "__main__":
    main()
