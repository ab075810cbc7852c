"""PyTorch's low-level operations, as layers that can be bounded."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.bounds.graph import Node, Unknown
from core.bounds.linear import Averaging, Convolution, Dense, Linear, Scale, Shift, Sum
from core.bounds.memory import Memory
from core.bounds.nonlinear import Curve, Nonlinear, Product, Rectifier
from core.bounds.pooling import FAR, MaxPool, Taps
from core.bounds.rows import Maps, Pair


class Unsupported(Exception):
    """This use of a known operation is not covered. The message completes "The model uses …"."""


@dataclass
class Call:
    """One operation that is about to run. Each rule adds its nodes and returns the neuron numbers of its result."""

    memory: Memory
    function: Callable[..., Any]
    """The operation with all its other arguments, as a function of the first."""
    shape: tuple[int, ...]
    """Of the result."""

    def add(self, layer: Linear | Nonlinear | Unknown, *inputs: int, bias: Tensor | float | None = None) -> int:
        constant = None if bias is None else self.memory.constant(bias, self.shape)
        return self.memory.add(Node(layer, inputs, self.shape, constant))

    def result(self, layer: Linear | Nonlinear | Unknown, *inputs: int, bias: Tensor | float | None = None) -> Tensor:
        return self.memory.neurons(self.add(layer, *inputs, bias=bias))

    def broadcast(self, x: Tensor) -> int:
        return self.memory.node_of(x.expand(self.shape))

    def scaled(self, x: Tensor, factor: Tensor | float, bias: Tensor | float | None = None) -> Tensor:
        return self.result(Scale(self.memory.constant(factor, self.shape)), self.broadcast(x), bias=bias)

    def require_fixed(self, *values: Any) -> None:
        if any(map(self.memory.varies, values)):
            raise Unsupported("weights that depend on its input, as attention does")


# Arithmetic


def _weighted_sum(call: Call, *terms: tuple[Any, float]) -> Tensor:
    varying = [(x, weight) for x, weight in terms if call.memory.varies(x)]
    if len(varying) == 2:
        return call.result(Sum(tuple(weight for _, weight in varying)), *(call.broadcast(x) for x, _ in varying))
    return call.scaled(*varying[0], next(x * weight for x, weight in terms if not call.memory.varies(x)))


def _multiply(call: Call, a: Any, b: Any) -> Tensor:
    if not call.memory.varies(b):
        return call.scaled(a, b)
    if not call.memory.varies(a):
        return call.scaled(b, a)
    first, second = sorted((call.broadcast(a), call.broadcast(b)))
    gate = call.memory.nodes[second]
    if gate.inputs == (first,) and isinstance(gate.layer, Curve) and gate.layer.name in _GATED:
        return call.result(_GATED[gate.layer.name], first)
    return call.result(Product(), first, second)


def _divide(call: Call, a: Any, b: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode:
        raise Unsupported("rounding")
    if call.memory.varies(b):
        raise Unsupported("division by a value that depends on its input")
    return call.scaled(a, 1 / torch.as_tensor(b, dtype=torch.float64))


def _power(call: Call, x: Any, exponent: Any) -> Tensor:
    if isinstance(exponent, Tensor) or exponent != 2:
        raise Unsupported("a power other than a square")
    return call.result(Curve(torch.square, 2.0), call.broadcast(x))


def _matrix_product(call: Call, a: Tensor, b: Tensor, bias: Tensor | None = None, alpha: float = 1) -> Tensor:
    if call.memory.varies(a):
        call.require_fixed(b, bias)
        weight = alpha * b.detach().float().reshape(-1, *b.shape[-2:])
        return call.result(Dense(weight), call.memory.node_of(a), bias=bias)
    call.require_fixed(bias)
    turned = Call(call.memory, call.function, (*call.shape[:-2], call.shape[-1], call.shape[-2]))
    return _matrix_product(turned, b.mT, a.mT, None if bias is None else bias.expand(call.shape).mT, alpha).mT


def _addmm(call: Call, bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    call.require_fixed(bias)
    return _matrix_product(call, a, b, beta * bias, alpha)


def _mv(call: Call, a: Tensor, b: Tensor) -> Tensor:
    return _matrix_product(Call(call.memory, call.function, (*call.shape, 1)), a, b[:, None])


def _batch_norm(call: Call, x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, *settings: Any) -> Tensor:
    """The settings end with the momentum and epsilon, and some variants put `training` before those."""
    if mean is None or settings[0] is True:
        raise Unsupported("a normalisation by the statistics of its input")
    call.require_fixed(weight, bias, mean, variance)
    factor = (variance.double() + settings[-1]).rsqrt() * (1 if weight is None else weight)
    offset = (0 if bias is None else bias) - mean * factor
    along = (-1, *[1] * (x.ndim - 2))
    return call.scaled(x, factor.view(along), offset.view(along))


def _averaging(call: Call, x: Tensor, *_: Any, dtype: torch.dtype | None = None) -> Tensor:
    return call.result(Averaging(call.function, tuple(x.shape)), call.memory.node_of(x))


# Sliding windows. The batch axis, if a fixed batch size left one, is folded into the channels.


def _maps(shape: Sequence[int]) -> Maps:
    return math.prod(shape[:-2]), shape[-2], shape[-1]


def _pair(values: Sequence[int]) -> Pair:
    return values[0], values[-1]


def _convolution(call: Call, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    stride, padding, dilation, transposed, _, groups = settings[:6]
    if transposed or x.ndim > 4:
        raise Unsupported("a transposed or three-dimensional convolution")
    call.require_fixed(weight, bias)
    before, after = tuple(x.shape), call.shape
    bias = None if bias is None else bias.view(-1, *[1] * (x.ndim - 2))
    if x.ndim == 3:
        before, after, weight = (*before[:2], 1, before[2]), (*after[:2], 1, after[2]), weight[:, :, None]
        stride, padding, dilation = (1, stride[0]), (0, padding[0]), (1, dilation[0])
    weight = weight.detach().float().repeat(len(x), 1, 1, 1)
    layer = Convolution(
        _maps(before), _maps(after), _pair(stride), _pair(padding), weight, _pair(dilation), groups * len(x)
    )
    return call.result(layer, call.memory.node_of(x), bias=bias)


def _average_pool(call: Call, x: Tensor, kernel: Any, stride: Any = (), padding: Any = (0,), *_: Any) -> Tensor:
    """A sum over each window, times whatever the operation divides that window by."""
    before, ones = _maps(x.shape), torch.ones_like(x, dtype=torch.float64)
    weight = torch.ones(before[0], 1, *_pair(kernel), device=x.device)
    total = Convolution(before, _maps(call.shape), _pair(stride or kernel), _pair(padding), weight, groups=before[0])
    factor = call.function(ones).flatten() / total.apply(ones.flatten())
    return call.result(Scale(factor), call.add(total, call.memory.node_of(x)))


def _max_pool(
    call: Call, x: Tensor, kernel: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), *_: Any
) -> Tensor:
    kernel, stride, padding, dilation = map(_pair, (kernel, stride or kernel, padding, dilation))
    taps = Taps(_maps(x.shape), _maps(call.shape), stride, padding, kernel, dilation, x.device)
    node = call.memory.node_of(x)
    source = call.memory.nodes[node]
    if isinstance(source.layer, Rectifier) and source.layer.is_relu:
        return call.result(MaxPool(taps, 0.0), *source.inputs)
    if isinstance(source.layer, Curve) and source.layer.rises:
        # Pooling first gives the same values, and leaves fewer curves to enclose.
        return call.result(source.layer, call.add(MaxPool(taps), *source.inputs))
    return call.result(MaxPool(taps), node)


def _largest_of_each(call: Call, node: int) -> int:
    """Cut a node's values into one run for each value of the result, and take the maximum of each."""
    runs = math.prod(call.shape)
    window = (1, call.memory.nodes[node].size // runs)
    taps = Taps((runs, *window), (runs, 1, 1), window, (0, 0), window, (1, 1), call.memory.device)
    return call.add(MaxPool(taps), node)


def _amax(call: Call, x: Tensor, dim: Sequence[int] | int = (), keepdim: bool = False) -> Tensor:
    axes = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    return call.memory.neurons(_largest_of_each(call, call.memory.node_of(x.movedim(axes, list(range(-len(axes), 0))))))


def _maximum(call: Call, a: Tensor, b: Tensor) -> Tensor:
    return _amax(call, call.memory.stack(a.expand(call.shape), b.to(a.device).expand(call.shape)), -1)


def _minimum(call: Call, a: Tensor, b: Tensor) -> Tensor:
    """−max(−a, −b)."""
    pairs = call.memory.stack(a.expand(call.shape), b.to(a.device).expand(call.shape))
    negated = call.memory.add(Node(Sum((-1.0,)), (call.memory.node_of(pairs),), tuple(pairs.shape)))
    return call.result(Sum((-1.0,)), _largest_of_each(call, negated))


def _adaptive_max_pool(call: Call, x: Tensor, size: Sequence[int]) -> Tensor:
    if x.shape[-2] % size[0] or x.shape[-1] % size[1]:
        raise Unsupported("adaptive max-pooling with windows of uneven size")
    return _max_pool(call, x, (x.shape[-2] // size[0], x.shape[-1] // size[1]))


def _pad(call: Call, x: Tensor, amounts: Sequence[int], value: float = 0) -> Tensor:
    if x.ndim == 4 and len(amounts) >= 4 and not any(amounts[4:]):
        shift = Shift(_maps(x.shape), _maps(call.shape), (1, 1), (amounts[2], amounts[0]))
        outside = 1 - shift.apply(torch.ones(x.numel(), dtype=torch.float64, device=x.device)).view(call.shape)
        return call.result(shift, call.memory.node_of(x), bias=outside * max(-FAR, min(value, FAR)))
    return functional.pad(call.memory.read(x), list(amounts))


# Activations. Each curvature is the largest |f″|, rounded up; a test checks them numerically.

_SILU = Curve(functional.silu, 0.5)
_HARDSWISH = Curve(functional.hardswish, 1 / 3, (-3.0, 3.0))
_GATED = {"sigmoid": _SILU, "hardsigmoid": _HARDSWISH}
"""x times these functions of x, which is how ONNX files spell them."""
CURVES = {
    "sigmoid": Curve(torch.sigmoid, 0.0963, name="sigmoid", rises=True, tails=(1.0, 1.0)),
    "tanh": Curve(torch.tanh, 0.77, rises=True, tails=(8.0, 2.0)),
    "erf": Curve(torch.erf, 0.968, rises=True),
    "log_sigmoid_forward": Curve(functional.logsigmoid, 0.25, rises=True),
    "hardsigmoid": Curve(functional.hardsigmoid, 0.0, (-3.0, 3.0), name="hardsigmoid", rises=True),
    "silu": _SILU,
    "hardswish": _HARDSWISH,
    "mish": Curve(functional.mish, 0.65),
}


def _activation(layer: Nonlinear, call: Call, x: Tensor) -> Tensor:
    node = call.broadcast(x)
    source = call.memory.nodes[node]
    if isinstance(layer, Rectifier) and layer.is_relu and isinstance(source.layer, MaxPool):
        return call.result(MaxPool(source.layer.taps, 0.0), *source.inputs)
    return call.result(layer, node)


def _gelu(call: Call, x: Tensor, approximate: str = "none") -> Tensor:
    return _activation(Curve(call.function, 0.8), call, x)


def _elu(call: Call, x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    if min(alpha, scale, input_scale) <= 0:
        raise Unsupported("an ELU with a negative setting")
    function = functools.partial(torch.ops.aten.elu, alpha=alpha, scale=scale, input_scale=input_scale)
    return _activation(Curve(function, alpha * scale * input_scale**2, (0.0,), rises=True), call, x)


def _softplus(call: Call, x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    # At the threshold PyTorch jumps to x. From 15 on, that jump is below the rounding of float32.
    if beta <= 0 or threshold < 15:
        raise Unsupported("a softplus with a jump in it")
    return _activation(Curve(call.function, beta / 4, rises=True), call, x)


def _clamp(call: Call, x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    call.require_fixed(min, max)
    if any(isinstance(limit, Tensor) and limit.numel() > 1 for limit in (min, max)):
        raise Unsupported("a clamp with limits for each value")
    low, high = -math.inf if min is None else float(min), math.inf if max is None else float(max)
    if (low, high) == (0, math.inf):
        return _activation(Rectifier(), call, x)
    kinks = tuple(limit for limit in (low, high) if math.isfinite(limit))
    name = "floor" if high == math.inf and 0 < low < 1e-30 else ""
    return _activation(Curve(functools.partial(torch.clamp, min=low, max=high), 0.0, kinks, name, True), call, x)


def _greater(call: Call, x: Tensor, other: Any) -> Tensor:
    if call.memory.varies(other) or bool(torch.as_tensor(other).any()):
        raise Unsupported("a threshold")
    return call.result(Unknown("positive", refusal("a threshold")), call.broadcast(x))


def _where(call: Call, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """A choice by a fixed mask, or PReLU written as where(x > 0, x, slope·x)."""
    memory = call.memory
    if not memory.varies(condition):
        chosen = torch.where(condition, a, b)
        memory.write(chosen, torch.where(condition, memory.read(a), memory.read(b)))
        return memory.read(chosen)
    if all(map(memory.varies, (a, b))):
        x, test, other = call.broadcast(a), memory.nodes[call.broadcast(condition)], memory.nodes[call.broadcast(b)]
        tests_sign = isinstance(test.layer, Unknown) and test.layer.name == "positive"
        if tests_sign and test.inputs == other.inputs == (x,) and isinstance(other.layer, Scale) and other.bias is None:
            return call.result(Rectifier(other.layer.factor), x)
    raise Unsupported("a threshold")


def _prelu(call: Call, x: Tensor, weight: Tensor) -> Tensor:
    call.require_fixed(weight)
    return _activation(Rectifier(call.memory.constant(weight, call.shape)), call, x)


def _final(name: str, call: Call, x: Tensor, dim: int | None = None, *_: Any) -> Tensor:
    """Steps that keep the order of the classes. They can be left off the end of a model, and nowhere else."""
    if dim is not None and x.shape[dim] != x.numel():
        raise Unsupported("a softmax inside the network, as attention does")
    return call.result(Unknown(name, refusal(f"a {name.replace('_', '-')} inside the network")), call.broadcast(x))


def refusal(what: str) -> str:
    return f"The model uses {what}, which the proof does not cover."


RULES: dict[str, Callable[..., Tensor]] = {
    "add": lambda call, a, b, alpha=1: _weighted_sum(call, (a, 1.0), (b, alpha)),
    "sub": lambda call, a, b, alpha=1: _weighted_sum(call, (a, 1.0), (b, -alpha)),
    "rsub": lambda call, a, b, alpha=1: _weighted_sum(call, (a, -alpha), (b, 1.0)),
    "neg": lambda call, x: call.scaled(x, -1.0),
    "mul": _multiply,
    "div": _divide,
    "pow": _power,
    "mm": _matrix_product,
    "bmm": _matrix_product,
    "addmm": _addmm,
    "mv": _mv,
    **dict.fromkeys(("convolution", "_convolution"), _convolution),
    **dict.fromkeys(("native_batch_norm", "cudnn_batch_norm", "_native_batch_norm_legit_no_training"), _batch_norm),
    **dict.fromkeys(("mean", "sum", "_adaptive_avg_pool2d", "upsample_bilinear2d", "upsample_linear1d"), _averaging),
    "avg_pool2d": _average_pool,
    "max_pool2d_with_indices": _max_pool,
    "adaptive_max_pool2d": _adaptive_max_pool,
    **dict.fromkeys(("amax", "max"), _amax),
    "maximum": _maximum,
    "minimum": _minimum,
    "constant_pad_nd": _pad,
    "relu": functools.partial(_activation, Rectifier()),
    "abs": functools.partial(_activation, Rectifier(-1.0)),
    "leaky_relu": lambda call, x, leak=0.01: _activation(Rectifier(float(leak)), call, x),
    "_prelu_kernel": _prelu,
    **{name: functools.partial(_activation, curve) for name, curve in CURVES.items()},
    "gelu": _gelu,
    "elu": _elu,
    "celu": lambda call, x, alpha=1: _elu(call, x, alpha, 1, 1 / alpha),
    "softplus": _softplus,
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda call, x, high: _clamp(call, x, None, high),
    "hardtanh": lambda call, x, low=-1, high=1: _clamp(call, x, low, high),
    **dict.fromkeys(("gt", "ge"), _greater),
    "where": _where,
    "_softmax": functools.partial(_final, "softmax"),
    "_log_softmax": functools.partial(_final, "log_softmax"),
    "log": functools.partial(_final, "log"),
}
"""By the operation's name, without the underscore that marks work in place."""

MOVES = frozenset(
    {"cat", "stack", "clone", "flip", "roll", "repeat", "index", "index_select", "gather"}
    | {"pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "upsample_nearest1d", "upsample_nearest2d"}
    | {"_upsample_nearest_exact2d", "reflection_pad1d", "reflection_pad2d", "replication_pad1d", "replication_pad2d"}
)
"""Operations that only copy elements of their first argument. They are run on the neuron numbers."""

DESCRIPTIONS = {
    **dict.fromkeys(("round", "floor", "ceil", "trunc", "sign", "quantize_per_tensor", "floor_divide"), "rounding"),
    **dict.fromkeys(("lt", "le", "eq", "ne", "threshold"), "a threshold"),
    "native_layer_norm": "layer normalisation",
    "native_group_norm": "group normalisation",
}
"""Plain words for common operations that have no rule."""
