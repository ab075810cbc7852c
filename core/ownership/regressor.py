"""The paper's confidence regressor: from an example's distances to how much it looks like training data."""

import torch
from torch import Tensor, nn

from core.base.seeds import borrowed_global_seed
from core.training.loop import Schedule, train

SCHEDULE = Schedule(epochs=60, learning_rate=1e-2, weight_decay=0.1)
"""Round numbers, with no recorded tuning."""


class Regressor(nn.Module):
    """g(features) in (−1, 1), trained with the loss −b·g, where b is +1 for public examples and −1 for private."""

    def __init__(self, features: Tensor, is_private: Tensor, seed: int) -> None:
        super().__init__()
        self.mean, self.std = features.mean(0), features.std(0).clamp_min(1e-3)
        with borrowed_global_seed(seed):
            self.network = nn.Sequential(nn.Linear(features.shape[1], 16), nn.Tanh(), nn.Linear(16, 1), nn.Tanh())
        self.to(features.device)
        signs = torch.where(is_private, -1.0, 1.0)
        train(
            self, len(features), lambda at: (features[at], signs[at]), SCHEDULE, seed, loss=lambda g, b: -(b * g).mean()
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.network((features - self.mean) / self.std)[:, 0]

    @torch.no_grad()
    def scores(self, features: Tensor) -> Tensor:
        """50·(1 − g): 0 points looks public, and 100 looks private."""
        return 50 * (1 - self(features))
