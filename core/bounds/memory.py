"""Which neuron each element of each tensor holds, while a model runs.

Every block of memory that depends on the input has a shadow of neuron numbers. Views, slices and writes in place then
need no rules of their own: a tensor's strides pick the same elements out of the shadow.
"""

import bisect
import math

import torch
from torch import Tensor

from core.bounds.graph import Node, NoProof
from core.bounds.linear import Gather, Sum
from core.bounds.pooling import FAR

CONSTANT = 0
"""In the shadow of an element that does not depend on the input. Neurons are numbered from 1."""
_MOST_NEURONS = 30_000_000
"""A proof holds about 60 bytes a neuron, so this keeps it under 2 GB."""


class Memory:
    def __init__(self, x: Tensor) -> None:
        self.nodes: list[Node] = []
        self._firsts = [1]
        """The number of each node's first neuron, and then the next free number."""
        self._shadows: dict[int, tuple[Tensor, Tensor]] = {}
        """By address. Holding on to a tensor keeps its address from being used again."""
        self.device = x.device
        self.write(x, self.neurons(self.add(Node(None, (), tuple(x.shape)))))

    def add(self, node: Node) -> int:
        self._firsts.append(self._firsts[-1] + node.size)
        if self._firsts[-1] > _MOST_NEURONS:
            raise NoProof(f"The model is too large for a proof: it computes over {_MOST_NEURONS:,} values an input.")
        self.nodes.append(node)
        return len(self.nodes) - 1

    def neurons(self, node: int) -> Tensor:
        return torch.arange(*self._firsts[node : node + 2], device=self.device).view(self.nodes[node].shape)

    def varies(self, value: object) -> bool:
        """Whether this is a tensor that depends on the input."""
        if not isinstance(value, Tensor) or value.untyped_storage().data_ptr() not in self._shadows:
            return False
        return bool(self.read(value).any())

    def read(self, tensor: Tensor) -> Tensor:
        """The neuron numbers of a tensor's elements."""
        entry = self._shadows.get(tensor.untyped_storage().data_ptr())
        if entry is None:
            return torch.full(tensor.shape, CONSTANT, device=self.device)
        if entry[0].dtype != tensor.dtype:
            raise NoProof("The model reads its numbers as raw bits, which a proof cannot follow.")
        return entry[1].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def write(self, tensor: Tensor, neurons: Tensor) -> None:
        storage = tensor.untyped_storage()
        if not tensor.numel():
            return
        if storage.data_ptr() not in self._shadows:
            shadow = torch.full((storage.nbytes() // tensor.element_size(),), CONSTANT, device=self.device)
            self._shadows[storage.data_ptr()] = tensor, shadow
        self.read(tensor).copy_(neurons.reshape(tensor.shape))

    def stack(self, first: Tensor, second: Tensor) -> Tensor:
        """Two tensors side by side along a new last axis, with their neuron numbers."""
        pairs = torch.stack([first, second], -1)
        self.write(pairs, torch.stack([self.read(first), self.read(second)], -1))
        return pairs

    def node_of(self, tensor: Tensor) -> int:
        """A node whose values are the tensor's, in row-major order. It is added if there is none."""
        neurons, shape = self.read(tensor).flatten(), tuple(tensor.shape)
        parts, left = [], neurons
        while (highest := int(left.max())) != CONSTANT:
            source = bisect.bisect_right(self._firsts, highest) - 1
            first, size = self._firsts[source], self.nodes[source].size
            if size == len(neurons) and neurons.equal(self.neurons(source).flatten()):
                return source
            parts.append((Gather(torch.where(left >= first, left - first, size), size), source))
            left = torch.where(left >= first, CONSTANT, left)
        bias = torch.where(neurons == CONSTANT, self.constant(tensor, shape), 0)
        if len(parts) == 1:
            return self.add(Node(parts[0][0], (parts[0][1],), shape, bias))
        inputs = tuple(self.add(Node(gather, (source,), shape)) for gather, source in parts)
        return self.add(Node(Sum((1.0,) * len(inputs)), inputs, shape, bias))

    def constant(self, value: Tensor | float, shape: tuple[int, ...]) -> Tensor:
        """A flat copy in float64, broadcast to the shape."""
        values = torch.as_tensor(value, dtype=torch.float64, device=self.device).detach()
        return values.nan_to_num(math.nan, FAR, -FAR).expand(shape).flatten()
