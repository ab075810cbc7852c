"""Each ONNX operator as a function of its input tensors and, by keyword, its attributes.

An operator follows the specification, or raises an error. A graph that needs more is run by onnxruntime instead.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

from core.models.onnx import indexing, quantised, scikit, spatial
from core.models.onnx.attention import attention
from core.models.onnx.resize import resize

Sizes = Sequence[int]


def _product(x: Tensor, dim: Sizes, keepdim: bool) -> Tensor:
    for axis in sorted((axis % x.ndim for axis in dim), reverse=True):
        x = x.prod(axis, keepdim)
    return x


_REDUCTIONS: dict[str, Callable] = {
    **{"Mean": torch.mean, "Sum": torch.sum, "Max": torch.amax, "Min": torch.amin, "Prod": _product},
    **{"L1": lambda x, **along: x.abs().sum(**along), "L2": torch.linalg.vector_norm, "LogSumExp": torch.logsumexp},
    "LogSum": lambda x, **along: x.sum(**along).log(),
    "SumSquare": lambda x, **along: x.square().sum(**along),
}

SETTINGS: dict[str, tuple[str | None, ...]] = {
    "Clip": (None, "min", "max"),
    "ConstantOfShape": ("shape",),
    "Dropout": (None, "ratio", "training"),
    "Expand": (None, "shape"),
    "Pad": (None, "pads", "value", "axes"),
    "Range": ("start", "limit", "delta"),
    "Reshape": (None, "shape"),
    "Resize": (None, "roi", "scales", "sizes"),
    "Slice": (None, "starts", "ends", "axes", "steps"),
    "Split": (None, "split"),
    "Tile": (None, "repeats"),
    "Upsample": (None, "scales"),
    **dict.fromkeys(("Squeeze", "Unsqueeze"), (None, "axes")),
    **{f"Reduce{name}": (None, "axes") for name in _REDUCTIONS},
}
"""Inputs that must be constant, and are passed as attributes of these names, as older versions of ONNX had them."""

WEIGHTS = {
    "LinearClassifier": ("coefficients", "intercepts"),
    "Scaler": ("offset", "scale"),
    "Imputer": ("imputed_value_floats", "imputed_value_int64s"),
}
"""The reverse: attributes that are passed as input tensors, so that they follow the model to its device."""

STEPPED = frozenset({"Round", "Floor", "Ceil", "Sign", *quantised.OPERATORS})
"""Operators that can turn a rounding error into a whole step."""


def _gemm(
    a: Tensor, b: Tensor, c: Any = 0, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Tensor:
    return alpha * ((a.mT if transA else a) @ (b.mT if transB else b)) + beta * c


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.is_floating_point() else a.div(b, rounding_mode="trunc")


def _clip(x: Tensor, *, min: Any = -math.inf, max: Any = math.inf) -> Tensor:
    low, high = (bound[0] if isinstance(bound, list) else bound for bound in (min, max))
    return functional.hardtanh(x, low, high) if x.is_floating_point() else x.double().clamp(low, high).long()


def _hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    usual = math.isclose(alpha, 1 / 6, rel_tol=1e-5) and beta == 0.5
    return functional.hardsigmoid(x) if usual else (alpha * x + beta).clamp(0, 1)


def _selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return gamma * functional.elu(x, alpha)


def _along(function: Callable, x: Tensor, *, axis: int = -1, flattens: bool = False) -> Tensor:
    """Before version 13, a softmax took in every axis from `axis` on."""
    return function(x.flatten(axis), -1).reshape(x.shape) if flattens else function(x, axis)


def _reduce(
    function: Callable, x: Tensor, *, axes: Sizes = (), keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    if noop_with_empty_axes and not axes:
        return function(x[..., None], dim=(-1,), keepdim=False)
    return function(x, dim=tuple(axes or range(x.ndim)), keepdim=bool(keepdims))


def _batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float = 1e-5, **others: Any
) -> Tensor:
    if others.get("training_mode"):
        raise NotImplementedError("BatchNormalization in training mode")
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def _layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, epsilon: float = 1e-5, **_: Any
) -> Tensor:
    return functional.layer_norm(x, x.shape[axis:], scale, bias, epsilon)


def _group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int = 0, epsilon: float = 1e-5, **_: Any
) -> Tensor:
    return functional.group_norm(x, num_groups or x.shape[1], scale, bias, epsilon)


def _reshape(x: Tensor, *, shape: Sizes, allowzero: int = 0) -> Tensor:
    return x.reshape([size or (0 if allowzero else x.shape[axis]) for axis, size in enumerate(shape)])


def _unsqueeze(x: Tensor, *, axes: Sizes | int) -> Tensor:
    axes = [axes] if isinstance(axes, int) else axes
    return functools.reduce(torch.unsqueeze, sorted(axis % (x.ndim + len(axes)) for axis in axes), x)


def _expand(x: Tensor, *, shape: Sizes) -> Tensor:
    return torch.broadcast_tensors(x, torch.empty(()).expand(shape))[0]


def _concat(*parts: Tensor, axis: int) -> Tensor:
    if axis % parts[0].ndim:
        # A constant part, such as a class token, was folded for a batch of one.
        batch = max(len(part) for part in parts)
        parts = tuple(part.expand(batch, *part.shape[1:]) for part in parts)
    return torch.cat(parts, axis)


def _slice(x: Tensor, *, starts: Sizes, ends: Sizes, axes: Sizes = (), steps: Sizes = ()) -> Tensor:
    for start, end, axis, step in zip(
        starts, ends, axes or range(len(starts)), steps or [1] * len(starts), strict=True
    ):
        kept = range(x.shape[axis])[start:end:step]
        ascending = kept[::-1] if step < 0 else kept
        x = x[(slice(None),) * (axis % x.ndim) + (slice(ascending.start, ascending.stop, ascending.step),)]
        x = x.flip(axis) if step < 0 else x
    return x


def _split(x: Tensor, *, num_outputs: int, axis: int = 0, split: Sizes = ()) -> tuple[Tensor, ...]:
    return x.split(list(split), axis) if split else x.chunk(num_outputs, axis)


def _cast(x: Tensor, *, to: int, **_: Any) -> Tensor:
    """Floating-point numbers of 16 bits and more stay as they are, and whole ones all get 64 bits."""
    if to in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16):
        return x if x.is_floating_point() else x.float()
    if to == TensorProto.BOOL:
        return x.bool()
    narrow: dict[int, torch.dtype] = {
        TensorProto.INT8: torch.int8,
        TensorProto.UINT8: torch.uint8,
        TensorProto.INT16: torch.int16,
    }
    if to not in (*narrow, TensorProto.INT32, TensorProto.INT64, TensorProto.UINT32, TensorProto.UINT64):
        raise NotImplementedError(f"Cast to {TensorProto.DataType.Name(to)}")
    return x.long().to(narrow.get(to, torch.int64)).long()


def _arg_best(function: Callable, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return x.shape[axis] - 1 - function(x.flip(axis), axis, bool(keepdims))
    return function(x, axis, bool(keepdims))


def _dropout(x: Tensor, *, training: Any = False, **_: Any) -> Tensor:
    if training in (True, [True]):
        raise NotImplementedError("Dropout in training mode")
    return x


def _rms_norm(x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, **_: Any) -> Tensor:
    return functional.rms_norm(x, x.shape[axis:], eps=epsilon) * scale


def _plain(**functions: Callable) -> dict[str, Callable]:
    """Operators whose attributes, if any, make no difference here."""
    return {name: lambda *inputs, _run=function, **_: _run(*inputs) for name, function in functions.items()}


OPERATORS: dict[str, Callable] = {
    **_plain(Add=torch.add, Sub=torch.sub, Mul=torch.mul, Div=_divide, Pow=torch.pow, MatMul=torch.matmul),
    **_plain(Neg=torch.neg, Abs=torch.abs, Sqrt=torch.sqrt, Exp=torch.exp, Log=torch.log, Erf=torch.erf),
    **_plain(Reciprocal=torch.reciprocal, Sin=torch.sin, Cos=torch.cos, Identity=lambda x: x, Erfc=torch.erfc),
    **_plain(Round=torch.round, Floor=torch.floor, Ceil=torch.ceil, Sign=torch.sign, IsNaN=torch.isnan),
    **_plain(Equal=torch.eq, Greater=torch.gt, Less=torch.lt, GreaterOrEqual=torch.ge, LessOrEqual=torch.le),
    **_plain(Not=torch.logical_not, And=torch.logical_and, Or=torch.logical_or, Where=torch.where),
    **_plain(Relu=torch.relu, Sigmoid=torch.sigmoid, Tanh=torch.tanh, Mish=functional.mish),
    **_plain(Softplus=functional.softplus, Softsign=functional.softsign, HardSwish=functional.hardswish),
    **_plain(CastLike=lambda x, like: x.to(like.dtype), Size=lambda x: torch.tensor(x.numel())),
    "Sum": lambda *terms: functools.reduce(torch.add, terms),
    "Mean": lambda *terms: functools.reduce(torch.add, terms) / len(terms),
    "Max": lambda *terms: functools.reduce(torch.maximum, terms),
    "Min": lambda *terms: functools.reduce(torch.minimum, terms),
    "Mod": lambda a, b, fmod=0: torch.fmod(a, b) if fmod else a % b,
    "Dropout": _dropout,
    "Attention": attention,
    "Gemm": _gemm,
    "Einsum": lambda *operands, equation: torch.einsum(equation, *operands),
    "Clip": _clip,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "PRelu": lambda x, slope: torch.where(x > 0, x, x * slope),
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
    "Selu": _selu,
    "Celu": lambda x, alpha=1.0: functional.celu(x, alpha),
    "Gelu": lambda x, approximate="none": functional.gelu(x, approximate=approximate),
    "Swish": lambda x, alpha=1.0: functional.silu(x) if alpha == 1 else x * (alpha * x).sigmoid(),
    "HardSigmoid": _hard_sigmoid,
    "Softmax": functools.partial(_along, torch.softmax),
    "LogSoftmax": functools.partial(_along, torch.log_softmax),
    "Conv": spatial.conv,
    "ConvTranspose": spatial.conv_transpose,
    "MaxPool": spatial.max_pool,
    "AveragePool": spatial.average_pool,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(tuple(range(2, x.ndim)), keepdim=True),
    "Pad": spatial.pad,
    "DepthToSpace": spatial.depth_to_space,
    "SpaceToDepth": spatial.space_to_depth,
    "Resize": resize,
    "Upsample": functools.partial(resize, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "InstanceNormalization": _group_norm,
    "GroupNormalization": _group_norm,
    "LpNormalization": lambda x, axis=-1, p=2: functional.normalize(x, p, axis),
    "LRN": lambda x, size, alpha=1e-4, beta=0.75, bias=1.0: functional.local_response_norm(x, size, alpha, beta, bias),
    **{f"Reduce{name}": functools.partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "ArgMax": functools.partial(_arg_best, torch.argmax),
    "ArgMin": functools.partial(_arg_best, torch.argmin),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], dtype=torch.int64),
    "Reshape": _reshape,
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Squeeze": lambda x, axes=(): x.squeeze(axes) if axes else x.squeeze(),
    "Unsqueeze": _unsqueeze,
    "Transpose": lambda x, perm=(): x.permute(perm or list(reversed(range(x.ndim)))),
    "Expand": _expand,
    "Tile": lambda x, repeats: x.repeat(repeats),
    "Concat": _concat,
    "Slice": _slice,
    "Split": _split,
    "Gather": indexing.gather,
    "GatherElements": indexing.gather_elements,
    "GatherND": indexing.gather_nd,
    "ScatterND": indexing.scatter_nd,
    "Cast": _cast,
    "ConstantOfShape": lambda shape, value=None: (torch.zeros(1) if value is None else value).reshape(()).expand(shape),
    "Range": lambda start, limit, delta: torch.arange(start, limit, delta),
    **quantised.OPERATORS,
    **scikit.OPERATORS,
}

FUSED: dict[str, Callable] = {
    "Linear": functional.linear,
    "ReluInPlace": torch.relu_,
    "Select": lambda x, axis, index: x.select(axis, index),
}
"""What `fuse` puts in the place of slower steps. A file cannot name these."""
