"""A linear layer on frozen features, in closed form."""

import numpy as np
import torch
from torch import nn

from core.training.calibration import fit_temperature

_PENALTY = 0.7
"""Times the features' mean squared distance from their mean. It is that of the out-of-fold heads."""


@torch.no_grad()
def fit_linear_head(features: np.ndarray, targets: np.ndarray) -> nn.Linear:
    """Ridge regression from features (N, D) to labels as probabilities (N, K), scaled to give calibrated logits.

    The scale is fitted to leave-one-out scores: y − (y − ŷ) / (1 − h), with h the hat matrix's diagonal.
    """
    x, y = torch.tensor(features).float(), torch.tensor(targets).float()
    centre, prior = x.mean(0), y.mean(0)
    x -= centre
    penalty = _PENALTY * float(x.square().sum(1).mean()) + 1e-12
    solved = torch.linalg.solve(x.T @ x + penalty * torch.eye(x.shape[1]), x.T)
    weight = solved @ (y - prior)
    hat = (x * solved.T).sum(1, keepdim=True) + 1 / len(x)
    left_out = y - (y - prior - x @ weight) / (1 - hat).clamp_min(1e-3)
    temperature = fit_temperature(left_out.numpy(), y.numpy())
    head = nn.utils.skip_init(nn.Linear, x.shape[1], y.shape[1])
    head.weight.copy_(weight.T / temperature)
    head.bias.copy_((prior - centre @ weight) / temperature)
    return head
