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
from core.models.pretrained.names import is_photographs
from core.models.shapes import spell

_PREDICTIONS = 5
_PHOTOGRAPHS_AT_ONCE = 8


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
    caveat: str
    outputs: list[dict[str, Any]]
    """Each has `output` and `class`. With labels, only those that occur, with `accuracy` and `mostly_answered`."""
    has_gradients: bool
    resizing: str

    def facts(self) -> dict[str, str]:
        names = ", ".join(
            name if name == str(output) else f"{name}={output}" for output, name in enumerate(self.class_names[:10])
        )
        if len(self.class_names) > 10:
            names += ", …"
        size = f"{self.parameters:,} parameters"
        if not self.has_gradients:
            size = f"{len(self.layers):,} steps, without gradients"
        elif self.layers:
            size += f" in {len(self.layers):,} layers"
        is_images = len(self.input_shape) > 1
        facts = {
            "Format": self.origin,
            "Size": size,
            "Input": f"images of {spell(self.input_shape)}" if is_images else f"{self.input_shape[0]} columns",
            "Preprocessing": self.preprocessing,
            "Classes": f"{len(self.class_names):,} ({names})",
        }
        if self.resizing:
            facts["Resizing"] = self.resizing
        if self.accuracy is not None:
            facts["Accuracy"] = f"{self.accuracy:.2%} on {self.examples:,} labelled examples"
        return facts


def model_card(model: Classifier, data: Dataset | None = None, seconds: float = math.inf) -> ModelCard:
    """`data` must be matched to the model, as `load_pair` gives it. Measuring accuracy stops after `seconds`."""
    y = predicted = np.empty(0, np.int64)
    if data is not None and data.y is not None:
        y, predicted = _answers(model, data, time.monotonic() + seconds)
    right = y == predicted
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
        caveat=model.caveat,
        outputs=_outputs(model.class_names, y, predicted),
        has_gradients=model.has_gradients,
        resizing=f"images {model.crop.describe()}" if model.crop else "",
    )


def _answers(model: Classifier, data: Dataset, deadline: float) -> tuple[np.ndarray, np.ndarray]:
    """The labels and predictions of the examples that there is time for. They are taken in random order."""
    assert data.y is not None
    order = np.random.default_rng(0).permutation(len(data))
    # A photograph can take a second, and the deadline is looked at only between passes.
    size = _PHOTOGRAPHS_AT_ONCE if is_photographs(model.input_shape) else examples_to_check(model.input_shape)
    parts = []
    for start in range(0, len(data), size):
        parts.append(model.logits(data.take(order[start : start + size]).tensor()).argmax(1).numpy())
        if time.monotonic() > deadline:
            break
    predicted = np.concatenate(parts)
    return data.y[order[: len(predicted)]], predicted


def _outputs(names: tuple[str, ...], y: np.ndarray, predicted: np.ndarray) -> list[dict[str, Any]]:
    if not len(y):
        return [{"output": output, "class": name} for output, name in enumerate(names)]
    rows = []
    for output in np.unique(y).tolist():
        answers = predicted[y == output]
        commonest = int(np.bincount(answers).argmax())
        rows.append(
            {
                "output": output,
                "class": names[output],
                "examples": len(answers),
                "accuracy": float((answers == output).mean()),
                "mostly_answered": f"{commonest} ({names[commonest]})",
            }
        )
    return rows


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
