"""What a model is, as netassay reads it, and how it does on some data."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from core.data.dataset import Dataset
from core.models.check import examples_to_check
from core.models.classifier import Classifier
from core.models.shapes import spell

_PREDICTIONS = 5


@dataclass(frozen=True)
class ModelCard:
    name: str
    origin: str
    parameters: int
    input_shape: tuple[int, ...]
    class_names: tuple[str, ...]
    preprocessing: str
    layers: list[dict[str, Any]]
    """Each has `layer`, `output` and `weights`, in the order in which they run."""
    predictions: list[dict[str, Any]]
    """For the first few examples: `input`, `predicted`, `confidence`, and `label` if there is one."""
    examples: int
    """How many the accuracy was measured on."""
    accuracy: float | None
    notes: tuple[str, ...]
    warning: str

    def facts(self) -> dict[str, str]:
        names = ", ".join(self.class_names[:10])
        if len(self.class_names) > 10:
            names += ", …"
        size = f"{self.parameters:,} parameters"
        if self.layers:
            size += f" in {len(self.layers):,} layers"
        is_images = len(self.input_shape) > 1
        facts = {
            "Format": self.origin,
            "Size": size,
            "Input": f"images of {spell(self.input_shape)}" if is_images else f"{self.input_shape[0]} columns",
            "Preprocessing": self.preprocessing,
            "Classes": f"{len(self.class_names):,} ({names})",
        }
        if self.accuracy is not None:
            facts["Accuracy"] = f"{self.accuracy:.2%} on {self.examples:,} labelled examples"
        return facts


def model_card(model: Classifier, data: Dataset | None = None, seconds: float = math.inf) -> ModelCard:
    """`data` must be matched to the model, as `load_pair` gives it. Measuring accuracy stops after `seconds`."""
    right = np.empty(0) if data is None or data.y is None else _right(model, data, time.monotonic() + seconds)
    return ModelCard(
        name=model.name,
        origin=model.origin,
        parameters=sum(weight.numel() for weight in model.parameters()),
        input_shape=model.input_shape,
        class_names=model.class_names,
        preprocessing=model.preprocessing.describe(),
        layers=[{"layer": kind, "output": spell(shape), "weights": weights} for kind, shape, weights in _layers(model)],
        predictions=[] if data is None else _predictions(model, data.take(slice(_PREDICTIONS))),
        examples=len(right),
        accuracy=float(right.mean()) if len(right) else None,
        notes=model.notes + (() if data is None else data.notes),
        warning=model.warning,
    )


def _right(model: Classifier, data: Dataset, deadline: float) -> np.ndarray:
    """Whether each example that there is time for is classified right. They are taken in random order."""
    order = np.random.default_rng(0).permutation(len(data))
    right = []
    for positions in np.array_split(order, math.ceil(len(data) / examples_to_check(model.input_shape))):
        piece = data.take(positions)
        right.append(model.logits(piece.tensor()).argmax(1).numpy() == piece.y)
        if time.monotonic() > deadline:
            break
    return np.concatenate(right)


def _predictions(model: Classifier, data: Dataset) -> list[dict[str, Any]]:
    confidence, predicted = model.logits(data.tensor()).softmax(1).max(1)
    return [
        {
            "input": data.names[position] if data.names else position,
            **({} if data.y is None else {"label": model.class_names[data.y[position]]}),
            "predicted": model.class_names[predicted[position]],
            "confidence": confidence[position].item(),
        }
        for position in range(len(data))
    ]


def _layers(model: Classifier) -> list[tuple[str, tuple[int, ...], int]]:
    """A converted graph lists its own steps. For modules, one pass shows which run. Compiled code shows none."""
    for module in model.modules():
        if hasattr(type(module), "describe_steps"):
            return module.describe_steps()  # type: ignore[operator]
    layers = []

    def record(layer: nn.Module, _: Any, output: Any) -> None:
        shape = tuple(output.shape[1:]) if isinstance(output, Tensor) else ()
        layers.append((type(layer).__name__, shape, sum(weight.numel() for weight in layer.parameters())))

    leaves = [module for module in model.modules() if not any(module.children())]
    plain = [leaf for leaf in leaves if not isinstance(leaf, torch.jit.ScriptModule) and type(leaf) is not nn.Module]
    hooks = [leaf.register_forward_hook(record) for leaf in plain]
    try:
        model.logits(torch.zeros(1, *model.input_shape))
    finally:
        for hook in hooks:
            hook.remove()
    return layers
