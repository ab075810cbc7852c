"""Running a model for an attack: in chunks that suit the model and the memory."""

import math
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from core.base.errors import is_out_of_memory
from core.models.classifier import Classifier

T = TypeVar("T")

_chunk_rows: WeakKeyDictionary[Classifier, dict[str, int]] = WeakKeyDictionary()


def in_chunks(model: Classifier, points: Tensor, work: Callable[[slice], T]) -> list[T]:
    """`work(rows)` for slices that cover the points. A chunk that does not fit in memory is halved, for good."""
    sizes, device = _chunk_rows.setdefault(model, {}), points.device.type
    if device not in sizes:
        sizes[device] = chunk_rows(model, points)
    results: list[T] = []
    start = 0
    while start < len(points):
        rows = min(sizes[device], len(points) - start)
        try:
            results.append(work(slice(start, start + rows)))
            start += rows
        except (RuntimeError, MemoryError) as error:
            if rows == 1 or not is_out_of_memory(error):
                raise
            sizes[device] = rows // 2
    return results


@torch.enable_grad()
def chunk_rows(model: Classifier, example: Tensor) -> int:
    """How many inputs to pass at once, from the number of values that the backward pass keeps for one."""
    sizes = [example[0].numel()]

    def note(tensor: Tensor) -> None:
        sizes.append(tensor.numel() if tensor.requires_grad else 0)

    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: example):
        model(example[:1].clone().requires_grad_())
    # A CPU is fastest while a chunk's activations stay in its cache. A GPU wants all that it can hold.
    values, most = (2**30, 2**16) if example.is_cuda else (2**22, 2**10)
    return 2 ** int(math.log2(min(most, max(4, values // sum(sizes)))))
