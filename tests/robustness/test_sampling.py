import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.base.norms import NORMS
from core.base.seeds import make_generator
from core.robustness.clever.sampling import offsets, sample_ball
from core.robustness.config import matching_radius


@given(st.sampled_from(NORMS), st.integers(1, 300), st.floats(1e-3, 1e3), st.integers(0, 99))
def test_the_share_of_points_within_r_is_the_share_of_the_volume(norm, dimension, radius, seed):
    points = sample_ball(1000, dimension, norm, radius, make_generator(seed)).double().numpy()
    reach = np.linalg.norm(points, float(norm), axis=1) / radius
    assert reach.max() <= 1 + 1e-5
    assert stats.kstest(reach**dimension, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("norm", NORMS)
def test_points_match_rejection_sampling_along_any_direction(norm):
    rng = np.random.default_rng(0)
    cube = rng.uniform(-1, 1, (200_000, 3))
    reference = cube[np.linalg.norm(cube, float(norm), axis=1) <= 1]
    points = sample_ball(20_000, 3, norm, 1.0, make_generator(0)).numpy()
    for direction in [*np.eye(3), *rng.normal(size=(4, 3))]:
        assert stats.ks_2samp(points @ direction, reference @ direction).pvalue > 1e-3


@pytest.mark.parametrize("norm", NORMS)
def test_default_radii_give_noise_of_one_strength(norm):
    points = sample_ball(200, 784, norm, matching_radius(5, norm, 784), make_generator(0))
    assert points.norm(dim=1).mean() == pytest.approx(5, rel=0.03)


def test_blocks_stay_small_and_stops_do_not_change_the_points():
    def blocks(stops):
        return list(offsets(5000, (1, 28, 28), "2", 1.0, make_generator(0), stops))

    whole, cut = blocks([]), blocks([1, 16, 1024, 1500])
    assert max(len(points) for _, points in whole) <= 1024
    assert {1, 16, 1024, 1500} <= {first for first, _ in cut}
    points = torch.cat([points for _, points in whole])
    assert torch.equal(points, torch.cat([points for _, points in cut]))
    assert len(points.unique(dim=0)) == 5000
