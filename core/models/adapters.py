"""Wrappers that give any network the same manners: any batch size, any memory layout, logits out."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from core.models.shapes import Shape

Output = Literal["logits", "intercepted", "probabilities"]
"""How logits are had: as returned, from before the final softmax or sigmoid, or as logarithms of probabilities."""


class Watcher(TorchFunctionMode):
    """Of the PyTorch functions with these names, remembers which ran first, and the last one's input and output."""

    first = ""
    before: Tensor | None = None
    after: Tensor | None = None

    def __init__(self, *names: str) -> None:
        super().__init__()
        self.names = names

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if args and (name := getattr(func, "__name__", "")) in self.names:
            self.first, self.before, self.after = self.first or name, args[0], result
        return result


class Adapter(nn.Module):
    """Reshapes inputs to `fed`, and turns the network's output into logits (N, K), K ≥ 2."""

    def __init__(self, inner: nn.Module, fed: Shape) -> None:
        super().__init__()
        self.inner = inner
        self.fed = fed
        self.output: Output = "logits"
        self.copies_input = False
        """For networks that overwrite their input, or that call `view` and so fail on channels-last tensors."""

    def scores(self, x: Tensor) -> Tensor:
        """The network's own output, (N, K) with K ≥ 1."""
        x = x.reshape(-1, *self.fed)
        result = self.inner(x.clone(memory_format=torch.contiguous_format) if self.copies_input else x)
        if isinstance(result, dict):
            result = result.get("logits", next(iter(result.values())))
        return result[0] if isinstance(result, tuple | list) else result

    def before_squashing(self, x: Tensor) -> Tensor | None:
        """The input of the softmax or sigmoid that gave the output, if one did. It keeps what saturation loses."""
        with Watcher("softmax", "sigmoid") as seen:
            scores = self.scores(x)
        if (
            seen.after is not None
            and seen.after.data_ptr() == scores.data_ptr()
            and seen.after.numel() == scores.numel()
        ):
            return seen.before
        return None

    def forward(self, x: Tensor) -> Tensor:
        scores = self.before_squashing(x) if self.output == "intercepted" else self.scores(x)
        assert scores is not None
        scores = scores.reshape(x.shape[0], -1)
        if self.output == "probabilities":
            scores = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            scores = scores.clamp_min(1e-37).log()
        if x.requires_grad and not scores.requires_grad:
            # A threshold or a detach has cut the graph. The honest gradient is zero, not an error.
            scores = scores + 0 * x.flatten(1)[:, :1]
        return torch.cat([-scores, scores], 1) / 2 if scores.shape[1] == 1 else scores


class AnyBatch(nn.Module):
    """Runs a network that takes exactly `size` inputs on any number of them, vectorised."""

    def __init__(self, inner: nn.Module, size: int) -> None:
        super().__init__()
        self.inner = inner
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        padding = x[:1].expand(-len(x) % self.size, *x.shape[1:])
        groups = torch.cat([x, padding]).unflatten(0, (-1, self.size))
        outputs = torch.vmap(self.inner)(groups)
        # A network for one input may leave out the batch axis.
        return (outputs.flatten(0, 1) if outputs.shape[1:2] == (self.size,) else outputs)[: len(x)]
