"""Each ONNX operator as a function of its input tensors and, by keyword, its attributes.

Operators follow the common cases of the specification. A graph that needs more fails the check against onnxruntime.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

from core.models.onnx import quantised, spatial

Sizes = Sequence[int]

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
    **dict.fromkeys(
        ("Squeeze", "Unsqueeze", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL2"),
        (None, "axes"),
    ),
}
"""Inputs that must be constant, and are passed as attributes of these names, as older versions of ONNX had them."""

WEIGHTS = {"LinearClassifier": ("coefficients", "intercepts"), "Scaler": ("offset", "scale")}
"""The reverse: attributes that are passed as input tensors, so that they follow the model to its device."""

STEPPED = frozenset({"Round", "Floor", "Ceil", "Sign", *quantised.OPERATORS})
"""Operators that can turn a rounding error into a whole step."""


def _gemm(
    a: Tensor, b: Tensor, c: Any = 0, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Tensor:
    return alpha * ((a.T if transA else a) @ (b.T if transB else b)) + beta * c


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.is_floating_point() else a.div(b, rounding_mode="trunc")


def _clip(x: Tensor, *, min: Any = -math.inf, max: Any = math.inf) -> Tensor:
    low, high = (bound[0] if isinstance(bound, list) else bound for bound in (min, max))
    return functional.hardtanh(x, low, high) if x.is_floating_point() else x.double().clamp(low, high).long()


def _hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    usual = math.isclose(alpha, 1 / 6, rel_tol=1e-5) and beta == 0.5
    return functional.hardsigmoid(x) if usual else (alpha * x + beta).clamp(0, 1)


def _along(function: Callable, x: Tensor, *, axis: int = -1, flattens: bool = False) -> Tensor:
    """Before version 13, a softmax took in every axis from `axis` on."""
    return function(x.flatten(axis), -1).reshape(x.shape) if flattens else function(x, axis)


def _reduce(function: Callable, x: Tensor, *, axes: Sizes = (), keepdims: int = 1, **_: Any) -> Tensor:
    return function(x, dim=tuple(axes or range(x.ndim)), keepdim=bool(keepdims))


def _product(x: Tensor, dim: Sizes, keepdim: bool) -> Tensor:
    for axis in sorted((axis % x.ndim for axis in dim), reverse=True):
        x = x.prod(axis, keepdim)
    return x


def _batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float = 1e-5, **_: Any
) -> Tensor:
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


def _gather(x: Tensor, positions: Tensor, *, axis: int = 0) -> Tensor:
    # Indexing by a tensor of no axes would copy it from the GPU.
    taken = x[(slice(None),) * (axis % x.ndim) + (torch.atleast_1d(positions).long(),)]
    return taken if positions.ndim else taken.squeeze(axis % x.ndim)


def _scatter(x: Tensor, positions: Tensor, updates: Tensor, **_: Any) -> Tensor:
    return x.index_put(positions.unbind(-1), updates)


def _cast(x: Tensor, *, to: int, **_: Any) -> Tensor:
    if to in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16):
        return x if x.is_floating_point() else x.float()
    return x.bool() if to == TensorProto.BOOL else x.long()


def _linear_classifier(x: Tensor, coefficients: Tensor, intercepts: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    scores = functional.linear(x, coefficients.view(len(intercepts), -1), intercepts)
    scores = torch.cat([-scores, scores], 1) if len(intercepts) == 1 else scores
    return scores.argmax(1), scores


def _normalise_rows(x: Tensor, *, norm: str = "MAX") -> Tensor:
    return x / x.amax(1, keepdim=True) if norm == "MAX" else functional.normalize(x, int(norm[1]), 1)


def _plain(**functions: Callable) -> dict[str, Callable]:
    """Operators whose attributes, if any, make no difference here."""
    return {name: lambda *inputs, _run=function, **_: _run(*inputs) for name, function in functions.items()}


OPERATORS: dict[str, Callable] = {
    **_plain(Add=torch.add, Sub=torch.sub, Mul=torch.mul, Div=_divide, Pow=torch.pow, MatMul=torch.matmul),
    **_plain(Neg=torch.neg, Abs=torch.abs, Sqrt=torch.sqrt, Exp=torch.exp, Log=torch.log, Erf=torch.erf),
    **_plain(Reciprocal=torch.reciprocal, Sin=torch.sin, Cos=torch.cos, Identity=lambda x: x, Dropout=lambda x: x),
    **_plain(Round=torch.round, Floor=torch.floor, Ceil=torch.ceil, Sign=torch.sign, IsNaN=torch.isnan),
    **_plain(Equal=torch.eq, Greater=torch.gt, Less=torch.lt, GreaterOrEqual=torch.ge, LessOrEqual=torch.le),
    **_plain(Not=torch.logical_not, And=torch.logical_and, Or=torch.logical_or, Where=torch.where),
    **_plain(Relu=torch.relu, Sigmoid=torch.sigmoid, Tanh=torch.tanh, Selu=torch.selu, Mish=functional.mish),
    **_plain(Softplus=functional.softplus, Softsign=functional.softsign, HardSwish=functional.hardswish),
    **_plain(CastLike=lambda x, like: x.to(like.dtype), Size=lambda x: torch.tensor(x.numel())),
    "Sum": lambda *terms: functools.reduce(torch.add, terms),
    "Mean": lambda *terms: functools.reduce(torch.add, terms) / len(terms),
    "Max": lambda *terms: functools.reduce(torch.maximum, terms),
    "Min": lambda *terms: functools.reduce(torch.minimum, terms),
    "Mod": lambda a, b, fmod=0: torch.fmod(a, b) if fmod else a % b,
    "Gemm": _gemm,
    "Einsum": lambda *operands, equation: torch.einsum(equation, *operands),
    "Clip": _clip,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "PRelu": lambda x, slope: torch.where(x > 0, x, x * slope),
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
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
    "Resize": spatial.resize,
    "Upsample": functools.partial(spatial.resize, coordinate_transformation_mode="asymmetric"),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "InstanceNormalization": _group_norm,
    "GroupNormalization": _group_norm,
    "LpNormalization": lambda x, axis=-1, p=2: functional.normalize(x, p, axis),
    "LRN": lambda x, size, alpha=1e-4, beta=0.75, bias=1.0: functional.local_response_norm(x, size, alpha, beta, bias),
    "ReduceMean": functools.partial(_reduce, torch.mean),
    "ReduceSum": functools.partial(_reduce, torch.sum),
    "ReduceMax": functools.partial(_reduce, torch.amax),
    "ReduceMin": functools.partial(_reduce, torch.amin),
    "ReduceProd": functools.partial(_reduce, _product),
    "ReduceL2": functools.partial(_reduce, torch.linalg.vector_norm),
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
    "Gather": _gather,
    "ScatterND": _scatter,
    "Cast": _cast,
    "ConstantOfShape": lambda shape, value=None: (torch.zeros(1) if value is None else value).reshape(()).expand(shape),
    "Range": lambda start, limit, delta: torch.arange(start, limit, delta),
    **quantised.OPERATORS,
    # scikit-learn's, from the ai.onnx.ml domain.
    "LinearClassifier": _linear_classifier,
    "Scaler": lambda x, offset, scale: (x - offset) * scale,
    "Imputer": lambda x, **_: x,
    "Normalizer": _normalise_rows,
    "ArrayFeatureExtractor": lambda x, columns: x[..., columns.flatten()],
}

FUSED: dict[str, Callable] = {
    "Linear": functional.linear,
    "ReluInPlace": torch.relu_,
    "Select": lambda x, axis, index: x.select(axis, index),
}
"""What `fuse` puts in the place of slower steps. A file cannot name these."""
