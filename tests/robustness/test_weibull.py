import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.robustness.clever import weibull


def draw(location, scale, shape, size, seed=0):
    return stats.weibull_max.rvs(shape, location, scale, size, random_state=seed)


def log_likelihood(sample, location, scale, shape):
    return stats.weibull_max.logpdf(sample, shape, location, scale).sum()


@pytest.mark.parametrize(("location", "scale", "shape"), [(10, 2, 1.5), (0.003, 0.001, 3), (5e4, 900, 6)])
def test_known_parameters_are_recovered(location, scale, shape):
    law = weibull.fit(draw(location, scale, shape, 20_000))
    assert law.location.item() == pytest.approx(location, abs=0.08 * scale)
    assert law.scale.item() == pytest.approx(scale, rel=0.08)
    assert law.shape.item() == pytest.approx(shape, rel=0.1)


@given(st.floats(2, 6), st.integers(0, 999))
def test_the_fit_is_as_likely_as_the_truth_and_scipy_agrees_on_the_test(shape, seed):
    sample = draw(7, 2, shape, 120, seed)
    law = weibull.fit(sample)
    location, scale, fitted_shape = (value.item() for value in law)
    assert log_likelihood(sample, location, scale, fitted_shape) >= log_likelihood(sample, 7, 2, shape) - 1e-2
    expected = stats.kstest(sample, stats.weibull_max(fitted_shape, location, scale).cdf)
    distance = weibull.ks_distance(sample, law)
    assert (distance, weibull.ks_p_value(distance, 120)) == pytest.approx((expected.statistic, expected.pvalue))
    assert law.density(sample) == pytest.approx(stats.weibull_max.pdf(sample, fitted_shape, location, scale))


@given(st.sampled_from(["gumbel", "pareto", "lognormal", "poisson"]), st.integers(2, 200), st.integers(0, 999))
def test_the_endpoint_cannot_run_away_even_on_laws_that_have_none(law, size, seed):
    sample = 1.0 + getattr(np.random.default_rng(seed), law)(2, size=size)
    sample[0] += 0.5
    location = weibull.fit(sample).location.item()
    assert sample.max() <= location <= sample.max() + 15 * sample.std()


def test_rows_are_fitted_independently():
    samples = np.stack([draw(10, 2, 2, 50), draw(1e-3, 1e-4, 5, 50, 1)])
    assert weibull.fit(samples).location[:, 0] == pytest.approx([weibull.fit(row).location.item() for row in samples])


def test_the_bootstrap_is_calibrated_where_the_papers_p_value_is_too_kind():
    samples = draw(10, 2, 3, (150, 50))
    checks = [weibull.bootstrap(row, weibull.fit(row), seed, 99) for seed, row in enumerate(samples)]
    papers = weibull.ks_p_value(weibull.ks_distance(samples, weibull.fit(samples)), 50)
    assert np.mean([check.p_value <= 0.2 for check in checks]) == pytest.approx(0.2, abs=0.09)
    assert np.mean(papers <= 0.2) < 0.05
    assert np.mean([check.low <= 10 <= check.high for check in checks]) > 0.9


def test_two_humps_are_rejected():
    sample = np.r_[draw(5, 0.1, 3, 50), draw(9, 0.1, 3, 50)]
    assert weibull.bootstrap(sample, weibull.fit(sample), 0).p_value < 0.01
