"""Training one network on encoded inputs: the piece of work that is spread, saved and resumed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.anomaly.config import AnomalyConfig
from core.anomaly.hyperparameters import Hyperparameters, choose_hyperparameters
from core.anomaly.networks import ConvMemAAE, DenseMemAAE, MemAAE, build_network
from core.anomaly.scoring import fill_gaps, measure_usual
from core.anomaly.training import train
from core.base.devices import choose_device
from core.base.progress import SILENT, Progress
from core.base.records import Array, Record
from core.base.result import fingerprint
from core.base.seeds import borrowed_global_seed, derive

_USUAL_ITEMS = 512
"""Enough for a steady mean of the training errors."""


class TrainingTask(NamedTuple):
    x: np.ndarray
    config: AnomalyConfig
    mixed: bool
    """Whether there may be anomalies among `x`."""
    shows_curves: bool
    """Three sets of losses on one live chart would read as one ragged curve."""
    patches: bool
    """Whether `x` holds patches' features."""

    @property
    def name(self) -> str:
        settings = np.frombuffer(f"{self.mixed}{self.config.model_dump_json()}".encode(), np.uint8)
        return f"network-{fingerprint(self.x, settings)[:16]}"


class TrainedNetwork(Record):
    hyper: Hyperparameters
    weights: dict[str, Array]
    usual: dict[str, Array]
    curves: dict[str, list[float]]

    def restore(self, device: torch.device) -> MemAAE:
        with borrowed_global_seed(0):
            network = build_network(self.hyper)
        network.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        return network.to(device).eval()


def train_network(_: None, task: TrainingTask, progress: Progress) -> TrainedNetwork:
    if not task.shows_curves:
        progress = replace(progress, on_point=SILENT.on_point)
    device = choose_device(task.config.device)
    x = torch.as_tensor(task.x, device=device)
    hyper = choose_hyperparameters(task.config, tuple(x.shape[1:]), len(x), task.mixed, task.patches)
    with borrowed_global_seed(derive(task.config.seed)), torch.enable_grad():
        network = build_network(hyper).to(device)
        if isinstance(network, DenseMemAAE):
            network.views.fit(x)
        if not hyper.paper:
            x = _start_memory(network, x)
        curves = train(network, x, progress)
    with torch.no_grad():
        usual = measure_usual(network, x[:_USUAL_ITEMS])
    return TrainedNetwork(hyper=hyper, weights=_arrays(network.state_dict()), usual=_arrays(usual), curves=curves)


def _arrays(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy() for name, value in tensors.items()}


@torch.no_grad()
def _start_memory(network: MemAAE, x: Tensor) -> Tensor:
    """Fill the slots from the data, and return the data with any gaps filled from the slots."""
    if isinstance(network, ConvMemAAE):
        network.remember(x[: 4 * network.hyper.batch_size])
        return x
    if not isinstance(network, DenseMemAAE):
        network.remember(x)
        return x
    some = slice(20 * network.hyper.slots)
    network.remember(x[some])
    if x.isnan().any():
        x = fill_gaps(network, x)
        network.remember(x[some])
    return x
