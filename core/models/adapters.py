"""Wrappers that give any network the same manners: any batch size, any memory layout, logits out."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from core.models.shapes import Shape

Output = Literal["logits", "intercepted", "probabilities", "probabilities twice"]
"""How logits are had: as returned, from before the final softmax or sigmoid, or by undoing one softmax or two."""

_SQUASHES = ("softmax", "log_softmax", "sigmoid")


class Call(NamedTuple):
    name: str
    argument: Tensor
    result: Tensor


class Watcher(TorchFunctionMode):
    """Remembers the calls of the PyTorch functions with these names, in order."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        self.names = names
        self.calls: list[Call] = []

    @property
    def first(self) -> str:
        return self.calls[0].name if self.calls else ""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if args and (name := getattr(func, "__name__", "")) in self.names:
            self.calls.append(Call(name, args[0], result))
        return result


def named_outputs(result: Any, name: str = "") -> dict[str, Tensor]:
    """The tensors in whatever a network returns, under their keys, their fields' names or their places from 1."""
    if isinstance(result, Tensor):
        return {name: result}
    if isinstance(result, Mapping):
        parts = dict(result)
    elif isinstance(result, tuple | list):
        parts = dict(zip(getattr(result, "_fields", range(1, len(result) + 1)), result, strict=True))
    else:
        parts = vars(result) if is_dataclass(result) else {}
    outputs: dict[str, Tensor] = {}
    for key, part in parts.items():
        outputs |= named_outputs(part, f"{name}.{key}" if name else str(key))
    return outputs


class PredictionsOnly(nn.Module):
    """The base of networks that compute outside PyTorch, and so have no gradients."""


class Adapter(nn.Module):
    """Reshapes inputs to `fed`, and turns the network's output into logits (N, K), K ≥ 2."""

    def __init__(self, inner: nn.Module, fed: Shape) -> None:
        super().__init__()
        self.inner = inner
        self.fed = fed
        self.chosen = ""
        """Which of the network's `named_outputs` holds the scores."""
        self.output: Output = "logits"
        self.copies_input = False
        """For networks that overwrite their input, or that call `view` and so fail on channels-last tensors."""

    def outputs(self, x: Tensor) -> dict[str, Tensor]:
        x = x.reshape(-1, *self.fed)
        return named_outputs(self.inner(x.clone(memory_format=torch.contiguous_format) if self.copies_input else x))

    def scores(self, x: Tensor) -> Tensor:
        """The network's own output, (N, K) with K ≥ 1."""
        return self.outputs(x)[self.chosen]

    def squashes(self, x: Tensor) -> list[Call]:
        """The softmaxes and sigmoids that the network ends in, last first. Their inputs keep what saturation loses."""
        with Watcher(*_SQUASHES, "log", "exp") as seen:
            scores = self.scores(x)
        chain = []
        for call in reversed(seen.calls):
            if _same_values(call.result, scores):
                scores = call.argument
                if call.name in _SQUASHES:
                    chain.append(call)
        # A single score is compared with one half, which a second sigmoid moves.
        return chain[:1] if scores.numel() == len(x) else chain

    def forward(self, x: Tensor) -> Tensor:
        scores = self.squashes(x)[-1].argument if self.output == "intercepted" else self.scores(x)
        scores = scores.reshape(x.shape[0], -1)
        if self.output == "probabilities twice":
            scores = before_second_softmax(scores).clamp_min(1e-7).log()
        elif self.output == "probabilities":
            scores = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            scores = scores.clamp_min(1e-37).log()
        if x.requires_grad and not scores.requires_grad:
            # A threshold or a detach has cut the graph. The honest gradient is zero, not an error.
            scores = scores + 0 * x.flatten(1)[:, :1]
        return torch.cat([-scores, scores], 1) / 2 if scores.shape[1] == 1 else scores


def _same_values(one: Tensor, other: Tensor) -> bool:
    """Whether one is the other in another shape. A tensor made under vmap has no memory to compare."""
    try:
        return one.numel() == other.numel() and one.data_ptr() == other.data_ptr()
    except RuntimeError:
        return False


def before_second_softmax(scores: Tensor) -> Tensor:
    """The rows p (N, K) that sum to 1 and have softmax(p) = scores."""
    logs = scores.log()
    return logs - logs.mean(1, keepdim=True) + 1 / scores.shape[1]


class AnyBatch(nn.Module):
    """Runs a network that takes exactly `size` inputs on any number of them, vectorised."""

    def __init__(self, inner: nn.Module, size: int) -> None:
        super().__init__()
        self.inner = inner
        self.size = size

    def forward(self, x: Tensor) -> Tensor | dict[str, Tensor]:
        padding = x[:1].expand(-len(x) % self.size, *x.shape[1:])
        groups = torch.cat([x, padding]).unflatten(0, (-1, self.size))
        outputs = {}
        for name, output in named_outputs(torch.vmap(self.inner)(groups)).items():
            # A network for one input may leave out the batch axis.
            outputs[name] = (output.flatten(0, 1) if output.shape[1:2] == (self.size,) else output)[: len(x)]
        return outputs.get("", outputs)
