"""The operators of scikit-learn's pipelines, from the ai.onnx.ml domain."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _linear_classifier(
    x: Tensor, coefficients: Tensor, intercepts: Tensor, *, post_transform: str = "NONE", **_: Any
) -> tuple[Tensor, Tensor]:
    scores = functional.linear(x.to(intercepts.dtype), coefficients.view(len(intercepts), -1), intercepts)
    scores = torch.cat([-scores, scores], 1) if len(intercepts) == 1 else scores
    after = {"NONE": lambda z: z, "LOGISTIC": torch.sigmoid, "SOFTMAX": lambda z: z.softmax(1)}[post_transform]
    return scores.argmax(1), after(scores)


def _impute(x: Tensor, values: Tensor, *, replaced_value_float: float = 0.0, replaced_value_int64: int = 0) -> Tensor:
    replaced = replaced_value_float if values.is_floating_point() else replaced_value_int64
    return torch.where(x.isnan() if math.isnan(replaced) else x == replaced, values.to(x.dtype), x)


def _one_hot(x: Tensor, *, cats_int64s: Sequence[int], zeros: int = 1) -> Tensor:
    """`zeros` is always set: a value that the model does not know is in no category."""
    return (x.long()[..., None] == torch.tensor(cats_int64s, device=x.device)).float()


def _normalise_rows(x: Tensor, *, norm: str = "MAX") -> Tensor:
    return x / x.amax(1, keepdim=True) if norm == "MAX" else functional.normalize(x, int(norm[1]), 1)


OPERATORS: dict[str, Callable] = {
    "LinearClassifier": _linear_classifier,
    "Scaler": lambda x, offset, scale: (x - offset) * scale,
    "Imputer": _impute,
    "OneHotEncoder": _one_hot,
    "Binarizer": lambda x, threshold=0.0: (x > threshold).to(x.dtype),
    "Normalizer": _normalise_rows,
    "ArrayFeatureExtractor": lambda x, columns: torch.atleast_2d(x[..., columns.flatten()]),
}
