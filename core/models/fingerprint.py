"""A hash of what a network computes: its weights, and every operation of one pass with its settings.

Outputs would be simpler to hash, but their last digits differ between machines.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from core.base.result import fingerprint
from core.base.seeds import borrowed_global_seed

_SETTINGS = (bool, int, float, str, slice, type(None), type(...))


def fingerprint_of(network: nn.Module, example: Tensor) -> str:
    weights = list(network.state_dict(keep_vars=True).values())
    modes = {module: module.training for module in network.modules()}
    try:
        # In training mode, a pass would move the running statistics of batch normalisation.
        for module in modes:
            module.training = False
        with torch.no_grad(), borrowed_global_seed(0), _Trace([example, *weights]) as trace:
            network(example)
    finally:
        for module, mode in modes.items():
            module.training = mode
    # Compiled code runs out of the trace's sight.
    code = [getattr(module, "code", "") for module in modes if isinstance(module, torch.jit.ScriptModule)]
    steps = np.frombuffer("\n".join([*trace.steps, *code]).encode(), np.uint8)
    return fingerprint(*(_values(weight) for weight in weights if isinstance(weight, Tensor)), steps)


class _Trace(TorchFunctionMode):
    """Writes each PyTorch call as a line, in which a tensor is named by where it came from."""

    def __init__(self, known: list[Any]) -> None:
        super().__init__()
        self.steps: list[str] = []
        # The tensors are kept, so that Python does not give a later one the same id.
        self.names = {id(tensor): (f"given {place}", tensor) for place, tensor in enumerate(known)}

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        arguments = self._spelled([args, sorted((kwargs or {}).items())])
        result = func(*args, **(kwargs or {}))
        outputs = result if isinstance(result, tuple | list) else [result]
        if tensors := [output for output in outputs if isinstance(output, Tensor)]:
            self.steps.append(f"{getattr(func, '__name__', '')}{arguments}")
            for place, tensor in enumerate(tensors):
                self.names[id(tensor)] = (f"step {len(self.steps)}.{place}", tensor)
        return result

    def _spelled(self, value: Any) -> str:
        if isinstance(value, tuple | list):
            return f"({', '.join(map(self._spelled, value))})"
        if isinstance(value, np.ndarray):
            return fingerprint(value)
        if not isinstance(value, Tensor):
            return repr(value) if isinstance(value, _SETTINGS) else ""
        if id(value) in self.names:
            return self.names[id(value)][0]
        with suppress(RuntimeError):  # Inside vmap, a tensor has no values of its own.
            return fingerprint(_values(value))
        return ""


def _values(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
