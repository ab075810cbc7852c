"""What is read from a pretrained timm network: by the cached encoder, and by the models that are built on one."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_CONVOLUTIONAL_STRIDE = 16


def size_near(network: Any, size: tuple[int, int]) -> tuple[int, int]:
    """The height and width nearest to these that the network takes."""
    if getattr(network, "dynamic_img_size", False):
        tall, wide = network.patch_embed.patch_size
        return max(1, round(size[0] / tall)) * tall, max(1, round(size[1] / wide)) * wide
    settings = network.pretrained_cfg
    return tuple(settings["input_size"][1:]) if settings.get("fixed_input_size") else size


def whole_features(network: Any, x: Tensor) -> Tensor:
    """(B, D): a transformer's class token and mean patch token, or else the pooled features. Each has unit length."""
    found = network.forward_features(x)
    if found.ndim == 3 and (prefix := getattr(network, "num_prefix_tokens", 0)):
        parts = [found[:, 0], found[:, prefix:].mean(1)]
    else:
        parts = [network.forward_head(found, pre_logits=True)]
    return torch.cat([functional.normalize(part.float(), dim=1) for part in parts], 1)


def patch_features(network: Any, x: Tensor, depths: Sequence[float]) -> list[Tensor]:
    """Maps (B, D, rows, columns): a transformer's patch tokens at these shares of its depth, each of unit length.

    A convolutional network gives its last map that has a place for every 16 pixels.
    """
    strides = [stage["reduction"] for stage in network.feature_info]
    if len(set(strides)) == 1:
        stages = sorted({math.ceil(depth * len(strides)) - 1 for depth in depths})
    else:
        stages = [max(index for index, stride in enumerate(strides) if index == 0 or stride <= _CONVOLUTIONAL_STRIDE)]
    maps = network.forward_intermediates(x, stages, norm=True, stop_early=True, intermediates_only=True)
    return [functional.normalize(each.float(), dim=1) for each in maps]
