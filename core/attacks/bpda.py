"""Backward pass differentiable approximation (Athalye, Carlini and Wagner, 2018), for any model.

The forward pass gives the model's own values. The backward pass takes each step that has no useful gradient as the
identity. Rounding and a saturated output stay in autograd's graph, so they are found there.
Thresholds, whole-number types, `detach` and NumPy cut the graph, so they are joined up while the model runs.
TorchScript hides its steps from both, and is left to the searches without gradients.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from core.models.classifier import Classifier

_ROUNDING = ("RoundBackward", "FloorBackward", "CeilBackward", "TruncBackward", "SignBackward", "SgnBackward")
_SQUASHING = ("SoftmaxBackward", "SigmoidBackward", "TanhBackward", "ClampBackward", "HardtanhBackward")
_WITHOUT_DERIVATIVE = {"floor_divide", "__floordiv__", "heaviside"}
_LEAVING_PYTORCH = {"numpy", "__array__"}
_RELATED = 0.2
"""The correlation from which one tensor is taken for a function of another. A judgement: noise has none, and a one-hot
vector has about 0.5 with the ten logits that it was made from."""


def approximated(model: Classifier, points: Tensor) -> tuple[Tensor, bool]:
    """The logits at `points`, which require a gradient, and whether any step will be passed as the identity."""
    with _Rejoin(points) as mode:
        # The copy at the end lets the mode see the output too.
        logits = model(points.clone()).clone()
    return logits, _pass_through_steps(logits) or mode.joined


def _pass_through_steps(logits: Tensor) -> bool:
    """Hook the nodes that round, and those that squash the scores after the last layer with weights."""
    hooked, seen = False, set()
    pending = [(logits.grad_fn, True)]
    while pending:
        node, at_output = pending.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        name = node.name()
        if name.startswith(_ROUNDING) or (at_output and name.startswith(_SQUASHING)):
            node.register_hook(lambda inputs, outputs: (outputs[0], *inputs[1:]))
            hooked = True
        at_output = at_output and not name.startswith(("Addmm", "Mm", "Bmm", "Convolution", "Linear"))
        pending.extend((earlier, at_output) for earlier, _ in node.next_functions)
    return hooked


class _Rejoin(TorchFunctionMode):
    """Where a function is given a tensor without a gradient, ties it to the latest one of its shape that has one.

    The tie is the straight line that best fits the two, so it has the right sign and scale.
    """

    def __init__(self, points: Tensor) -> None:
        super().__init__()
        self.latest = {points.shape: points}
        self.joined = False

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _LEAVING_PYTORCH:
            return func(args[0].detach(), *args[1:], **kwargs)
        in_place = name.endswith("_") and not name.endswith("__")
        if in_place or name in ("__get__", "__set__", "__setitem__", "_set_grad_enabled"):
            return func(*args, **kwargs)
        self.joined = self.joined or not torch.is_grad_enabled()
        with torch.enable_grad():
            args = tuple(self._tied(value) if isinstance(value, Tensor) else value for value in args)
            self.latest |= {value.shape: value for value in args if isinstance(value, Tensor) and value.requires_grad}
            result = func(*args, **kwargs)
        return result.detach() if name in _WITHOUT_DERIVATIVE or kwargs.get("rounding_mode") else result

    def _tied(self, value: Tensor) -> Tensor:
        source = self.latest.get(value.shape)
        if source is None or value.requires_grad or not value.is_floating_point() or value.numel() < 2:
            return value
        (variance, covariance), (_, own_variance) = torch.stack([source.detach(), value]).flatten(1).cov()
        if not covariance.abs() > _RELATED * (variance * own_variance).sqrt():
            return value
        self.joined = True
        return value + covariance / variance * (source - source.detach())
