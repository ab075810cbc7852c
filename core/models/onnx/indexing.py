"""ONNX operators that read or write at positions which a tensor gives."""

import torch
from torch import Tensor

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def gather(x: Tensor, positions: Tensor, *, axis: int = 0) -> Tensor:
    # Indexing by a tensor of no axes would copy it from the GPU.
    taken = x[(slice(None),) * (axis % x.ndim) + (torch.atleast_1d(positions).long(),)]
    return taken if positions.ndim else taken.squeeze(axis % x.ndim)


def gather_elements(x: Tensor, positions: Tensor, *, axis: int = 0) -> Tensor:
    return x.gather(axis, positions.long() % x.shape[axis])


def gather_nd(x: Tensor, positions: Tensor, *, batch_dims: int = 0) -> Tensor:
    """The last axis of `positions` counts along the axes of x that follow the first `batch_dims`."""
    batches = [
        torch.arange(size, device=x.device).view(-1, *[1] * (positions.ndim - 2 - axis))
        for axis, size in enumerate(x.shape[:batch_dims])
    ]
    return x[(*batches, *positions.long().unbind(-1))]


def scatter_nd(x: Tensor, positions: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    if reduction == "none":
        return x.index_put(positions.long().unbind(-1), updates)
    if reduction not in _REDUCTIONS:
        raise NotImplementedError(f"ScatterND with {reduction}")
    places = gather_nd(torch.arange(x.numel(), device=x.device).view(x.shape), positions)
    return x.flatten().scatter_reduce(0, places.flatten(), updates.flatten(), _REDUCTIONS[reduction]).view(x.shape)
