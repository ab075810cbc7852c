"""ONNX's Attention, without the caches and windows that only text generators use."""

import torch
from torch import Tensor
from torch.nn import functional


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    is_causal: int = 0,
    softcap: float = 0.0,
    qk_matmul_output_mode: int = 0,
    softmax_precision: int = 0,
) -> Tensor:
    """softmax(scale · Q Kᵀ + mask) V, on (N, heads, L, E) or (N, L, heads · E). The last two settings leave it be."""
    is_packed = query.ndim == 3
    if is_packed:
        query = query.unflatten(-1, (q_num_heads, -1)).transpose(1, 2)
        key, value = (part.unflatten(-1, (kv_num_heads, -1)).transpose(1, 2) for part in (key, value))
    if softcap or (mask is not None and mask.shape[-1] != key.shape[2]):
        raise NotImplementedError("Attention with a soft cap or a short mask")
    if mask is not None and is_causal:
        earlier = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool, device=query.device).tril()
        mask = mask & earlier if mask.dtype == torch.bool else mask.where(earlier, -torch.inf)
    mixed = functional.scaled_dot_product_attention(
        query,
        key,
        value,
        mask,
        is_causal=bool(is_causal) and mask is None,
        scale=scale,
        enable_gqa=query.shape[1] != key.shape[1],
    )
    return mixed.transpose(1, 2).flatten(2) if is_packed else mixed
