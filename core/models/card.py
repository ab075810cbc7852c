"""What a model is, as netassay reads it, and how it does on some data."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.models.shapes import spell

_PREDICTIONS = 6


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
    accuracy: float | None
    notes: tuple[str, ...]
    warning: str

    def facts(self) -> dict[str, str]:
        names = ", ".join(self.class_names[:10]) + ", …" * (len(self.class_names) > 10)
        facts = {
            "Format": self.origin,
            "Size": f"{self.parameters:,} parameters" + f" in {len(self.layers):,} layers" * bool(self.layers),
            "Input": f"images of {spell(self.input_shape)}"
            if self.input_shape[1:]
            else f"{self.input_shape[0]} columns",
            "Preprocessing": self.preprocessing,
            "Classes": f"{len(self.class_names):,}: {names}",
        }
        if self.accuracy is not None:
            facts["Accuracy"] = f"{self.accuracy:.2%} on {self.examples:,} labelled examples"
        return facts


def model_card(model: Classifier, data: Dataset | None = None) -> ModelCard:
    """`data` must be matched to the model, as `load_pair` gives it."""
    predictions, accuracy = [], None
    if data is not None:
        # A piece at a time, since floats take four times the memory of stored pixels.
        pieces = (data.take(slice(start, start + 1024)).tensor() for start in range(0, len(data), 1024))
        confidence, predicted = torch.cat([model.logits(piece) for piece in pieces]).softmax(1).max(1)
        accuracy = None if data.y is None else float((predicted.numpy() == data.y).mean())
        for position in range(min(len(data), _PREDICTIONS)):
            label = {} if data.y is None else {"label": model.class_names[data.y[position]]}
            guess = {"predicted": model.class_names[predicted[position]], "confidence": confidence[position].item()}
            predictions.append({"input": data.names[position] if data.names else position, **label, **guess})
    return ModelCard(
        model.name,
        model.origin,
        sum(weight.numel() for weight in model.parameters()),
        model.input_shape,
        model.class_names,
        model.preprocessing.describe(),
        [{"layer": kind, "output": spell(shape), "weights": weights} for kind, shape, weights in _layers(model)],
        predictions,
        0 if data is None else len(data),
        accuracy,
        model.notes + (() if data is None else data.notes),
        model.warning,
    )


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
