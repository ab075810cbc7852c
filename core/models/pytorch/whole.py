"""Whole pickled modules of standard layers alone, rebuilt without running any of the pickle's code."""

import importlib
import math
import sys
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

# PyTorch's manual ("Extending PyTorch") imports it from here. A function mode would not see inside attention.
from torch.utils._python_dispatch import TorchDispatchMode

from core.models import limits
from core.models.messages import NeedsTrustError
from core.models.pytorch.pickles import Checkpoint, Stub
from core.models.shapes import Shape

_LAYER_PACKAGES = ("torch.nn.modules.", "torch.nn.parallel.data_parallel", "torchvision.models.", "torchvision.ops.")
_MOST_VALUES = 50 * limits.LAYERS
"""A round allowance of attributes for each layer."""


def is_module(value: Any) -> bool:
    return isinstance(value, Stub) and isinstance(value.state, dict) and "_modules" in value.state


def rebuild_module(checkpoint: Checkpoint, stub: Stub) -> nn.Module:
    """No constructor runs, and no attribute can be a function, so only the layers' own `forward` ever does."""
    visited = 0

    def rebuilt(value: Any) -> Any:
        nonlocal visited
        visited += 1
        limits.require_within(visited, _MOST_VALUES, "parts")
        if (tensor := checkpoint.tensor(value)) is not None:
            return nn.Parameter(tensor, tensor.is_floating_point()) if "parameter" in value.name else tensor
        if is_module(value):
            return _layer(value.name, {key: rebuilt(item) for key, item in value.state.items()})
        if isinstance(value, Stub) and value.name.endswith((".set", ".Size")):
            return (set if value.name.endswith("set") else tuple)(rebuilt(value.arguments[0]))
        if isinstance(value, dict):
            return OrderedDict((key, rebuilt(item)) for key, item in value.items())
        if isinstance(value, list | tuple):
            return type(value)(rebuilt(item) for item in value)
        return None if isinstance(value, type) else value

    return rebuilt(stub)


def _layer(name: str, state: dict[str, Any]) -> nn.Module:
    package, _, class_name = name.rpartition(".")
    if package.startswith("torchvision."):
        importlib.import_module("torchvision")
    kind = vars(sys.modules[package]).get(class_name) if package in sys.modules else None
    if not (isinstance(kind, type) and issubclass(kind, nn.Module) and kind.__module__.startswith(_LAYER_PACKAGES)):
        raise NeedsTrustError(f"This model uses {name:.100}, which is not a standard layer.")
    if state.get("_forward_hooks") or state.get("_forward_pre_hooks"):
        raise NeedsTrustError("This model has hooks, which are code that runs with its layers.")
    if kind is nn.DataParallel:
        return state["_modules"]["module"]
    layer = kind.__new__(kind)
    layer.__setstate__(state)
    return layer


class _ValueLimit(TorchDispatchMode):
    def __init__(self, input_values: int) -> None:
        super().__init__()
        self.computed, self.most_held = 0, limits.most_held(input_values)

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            outputs = result if isinstance(result, tuple | list) else [result]
            size = sum(output.numel() for output in outputs if isinstance(output, Tensor))
            limits.require_within(size, self.most_held, "values in one layer")
            self.computed += size
            limits.require_within(self.computed, limits.ACTIVATIONS, "values computed for one input")
        return result


def dry_run(network: nn.Module, shape: Shape) -> None:
    """Run on tensors that have sizes but no memory, since one layer's settings can ask for any amount."""
    empty = {key: value.to("meta") for key, value in (*network.named_parameters(), *network.named_buffers())}
    with torch.no_grad(), _ValueLimit(math.prod(shape)):
        torch.func.functional_call(network, empty, torch.empty(1, *shape, device="meta"))
