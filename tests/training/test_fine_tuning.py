import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from torch import nn

from core.base.seeds import borrowed_global_seed
from core.training.calibration import fit_temperature
from core.training.hardening import attacked
from core.training.linear_head import fit_linear_head

seeds = st.integers(0, 1000)


@pytest.mark.parametrize("temperature", [0.3, 4])
def test_a_known_temperature_is_recovered(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4000, 4))
    drawn = (logits + random.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(temperature * logits, np.eye(4)[drawn]) == pytest.approx(temperature, rel=0.06)


@given(seeds)
def test_the_linear_head_is_scikit_learns_ridge_times_a_scale(seed):
    random = np.random.default_rng(seed)
    features, targets = random.normal(1, 2, (30, 5)), np.eye(3)[np.arange(30) % 3]
    expected = Ridge(0.7 * features.var(0).sum()).fit(features, targets).predict(features)
    logits = fit_linear_head(features, targets)(torch.tensor(features).float()).detach().numpy()
    assert logits / logits.std() == pytest.approx(expected / expected.std(), abs=1e-3)


@given(seeds, st.floats(0.01, 0.3))
def test_the_training_attack_reaches_a_linear_models_worst_corner(seed, eps):
    with borrowed_global_seed(seed):
        model, x = nn.Linear(6, 2), torch.rand(4, 6)
        found = attacked(model, x, torch.zeros(4, dtype=torch.long), eps, steps=4)
    assert torch.allclose(found, (x + eps * (model.weight[1] - model.weight[0]).sign()).clamp(0, 1), atol=1e-6)
