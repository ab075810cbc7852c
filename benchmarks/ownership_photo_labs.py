"""Fine-tuned photo models and copies of them, trained as their owners would and without netassay's own trainer.

Only their answers on the private and public photographs are kept, in a folder, and reused.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from core.data.dataset import Dataset
from core.data.identity import content_hashes
from core.data.load import load_data
from core.data.options import DataOptions

SIDE = 96
BATCH = 32
Answers = dict[str, np.ndarray]
"""By model, logits (N, K) on the pool."""


@cache
def photographs(folder: Path) -> Dataset:
    return load_data(folder, DataOptions(image_size=SIDE))


@dataclass
class PhotoLab:
    """30% of the photographs are private and 30% public. Thieves and honest rivals get the rest."""

    folder: Path
    pool_seed: int
    """Which photographs the owner has. Labs that share it share their references, as those ignore the split."""
    seed: int
    cache: Path

    def __post_init__(self) -> None:
        data = photographs(self.folder)
        order = np.random.default_rng(self.pool_seed).permutation(len(data))
        self.other, self.pool = (data.take(part) for part in np.split(order, [len(data) * 2 // 5]))
        self.is_private = np.random.default_rng([self.seed, 1]).permutation(len(self.pool)) % 2 == 0
        self.private, self.public = self.pool.take(self.is_private), self.pool.take(~self.is_private)

    def suspect(self, logits: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A model's kept answers, as a function of the photographs."""
        kept = dict(zip(content_hashes(self.pool), logits, strict=True))
        return lambda x: np.stack([kept[value] for value in content_hashes(Dataset(x))])

    def answers(self) -> Answers:
        """The victim, and copies of it from probabilities and from labels, in its own architecture and in another."""
        return self._kept(f"lab-{self.pool_seed}-{self.seed}", self._steal)

    def rivals(self, count: int) -> Answers:
        """Independent models: one fine-tuned like the victim, and heads on ResNet-18's features of random subsets."""

        def train() -> Answers:
            torch.manual_seed(self.pool_seed)
            y = torch.tensor(self.other.y)
            _, views, pool = self._resnet_features
            found = {"MobileNet": _outputs(self._mobilenet(self.other, y, epochs=4), _pixels(self.pool)).numpy()}
            found["ResNet"] = self._resnet_answers(y).numpy()
            for number in range(count - len(found)):
                chosen = torch.randperm(len(y))[: len(y) // 2]
                head = LogisticRegression(C=10.0 ** (number % 3 - 1)).fit(views[0, chosen].mean((2, 3)), y[chosen])
                found[f"head {number}"] = head.decision_function(pool.mean((2, 3)))
            return found

        return self._kept(f"rivals-{self.pool_seed}-{count}", train)

    def _steal(self) -> Answers:
        torch.manual_seed(self.seed)
        victim = self._mobilenet(self.private, torch.tensor(self.private.y), epochs=8)
        taught = _outputs(victim, _pixels(self.other))
        found = {"victim": _outputs(victim, _pixels(self.pool))}
        for kind, targets in (("probabilities", taught), ("labels", taught.argmax(1))):
            found[f"{kind}, MobileNet"] = _outputs(self._mobilenet(self.other, targets, epochs=6), _pixels(self.pool))
            found[f"{kind}, ResNet"] = self._resnet_answers(targets)
        return {name: logits.numpy() for name, logits in found.items()}

    def _mobilenet(self, data: Dataset, targets: Tensor, epochs: int) -> nn.Module:
        """MobileNetV3-small with all its weights fine-tuned, on shifted and mirrored photographs."""
        network: Any = timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True, num_classes=self._classes)
        nn.init.zeros_(network.get_classifier().weight)
        x = _pixels(data)
        return _fit(network, lambda at: _augmented(x[at]), targets, epochs, 5e-4)

    def _resnet_answers(self, targets: Tensor) -> Tensor:
        """ResNet-18 with its last block fine-tuned, on plain and mirrored photographs."""
        block, views, pool = self._resnet_features
        network = nn.Sequential(
            copy.deepcopy(block), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, self._classes)
        )
        _fit(network, lambda at: views[torch.randint(2, at.shape), at], targets, 4, 2e-3)
        return _outputs(network, pool)

    @cached_property
    def _resnet_features(self) -> tuple[nn.Module, Tensor, Tensor]:
        network: Any = timm.create_model("resnet18.a1_in1k", pretrained=True)
        trunk = nn.Sequential(*list(network.children())[:7], network.layer4[0])

        def compute() -> Answers:
            other = _pixels(self.other)
            views = torch.stack([_outputs(trunk, other), _outputs(trunk, other.flip(3))])
            return {"views": views.numpy(), "pool": _outputs(trunk, _pixels(self.pool)).numpy()}

        kept = self._kept(f"resnet-{self.pool_seed}", compute)
        return network.layer4[1], torch.from_numpy(kept["views"]), torch.from_numpy(kept["pool"])

    @property
    def _classes(self) -> int:
        return len(self.pool.class_names)

    def _kept(self, name: str, compute: Callable[[], Answers]) -> Answers:
        path = self.cache / f"{self.folder.name}-{name}.npz"
        if not path.exists():
            np.savez(path, allow_pickle=False, **compute())
        with np.load(path) as stored:
            return dict(stored)


def _pixels(data: Dataset) -> Tensor:
    mean, std = (torch.tensor(values)[:, None, None] for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    return (data.tensor() - mean) / std


def _augmented(x: Tensor) -> Tensor:
    padded = functional.pad(x, (8,) * 4, mode="reflect")
    corners = torch.randint(17, (len(x), 2)).tolist()
    crops = torch.stack([one[:, a : a + SIDE, b : b + SIDE] for one, (a, b) in zip(padded, corners, strict=True)])
    return torch.where(torch.rand(len(x), 1, 1, 1) < 0.5, crops, crops.flip(3))


def _fit(
    network: nn.Module, inputs: Callable[[Tensor], Tensor], targets: Tensor, epochs: int, rate: float
) -> nn.Module:
    network.to(memory_format=torch.channels_last).train()
    per_epoch = -(-len(targets) // BATCH)
    *body, weight, bias = network.parameters()
    optimiser = torch.optim.AdamW([{"params": body}, {"params": [weight, bias]}], weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [rate, 2e-3], total_steps=epochs * per_epoch)
    for _ in range(epochs):
        for at in torch.randperm(len(targets)).tensor_split(per_epoch):
            optimiser.zero_grad()
            x = inputs(at).contiguous(memory_format=torch.channels_last)
            _loss(network(x), targets[at]).backward()
            optimiser.step()
            schedule.step()
    return network


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Targets are labels, or logits, which are imitated at a temperature of 2."""
    if targets.ndim == 1:
        return functional.cross_entropy(logits, targets)
    return functional.cross_entropy(logits / 2, (targets / 2).softmax(1))


@torch.no_grad()
def _outputs(network: nn.Module, x: Tensor) -> Tensor:
    network.to(memory_format=torch.channels_last).eval()
    return torch.cat([network(part.contiguous(memory_format=torch.channels_last)) for part in x.split(BATCH)])
