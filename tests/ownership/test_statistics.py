from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from core.ownership.statistics import balance_test, holm, permutation_test, welch_test

stratum = st.lists(st.tuples(st.integers(-25, 25), st.booleans()), min_size=1, max_size=5)


@given(st.lists(stratum, min_size=1, max_size=3))
def test_the_exact_p_value_is_the_share_of_all_reshuffles(strata):
    scores, is_private = (np.array([pair[part] for one in strata for pair in one]) for part in (0, 1))
    numbers = np.repeat(np.arange(len(strata)), [len(one) for one in strata])
    sums = [
        [sum(chosen) for chosen in combinations([score for score, _ in one], sum(side for _, side in one))]
        for one in strata
    ]
    totals = np.array([sum(choice) for choice in product(*sums)])
    found = permutation_test(scores, is_private, numbers, 0.01)
    assert found.p_value == pytest.approx(np.mean(totals >= scores[is_private].sum()))


def test_on_right_and_wrong_it_is_fishers_test_far_into_the_tail():
    scores = np.repeat([1, 0, 1, 0], [180, 20, 60, 140])
    found = permutation_test(scores, np.arange(400) < 200, np.zeros(400), 0.01)
    truth = stats.fisher_exact([[180, 20], [60, 140]], alternative="greater").pvalue
    assert found.p_value == pytest.approx(truth, rel=1e-9, abs=0)
    assert found.effect == pytest.approx(0.6)


def test_strata_remove_a_difference_that_is_only_in_the_mix():
    strata = np.repeat([0, 1], 100)
    is_private = np.repeat([True, False, True, False], [20, 80, 80, 20])
    scores = 10 * strata + np.arange(200) % 2
    assert permutation_test(scores, is_private, np.zeros(200), 0.01).p_value < 1e-9
    assert permutation_test(scores, is_private, strata, 0.01).p_value > 0.4


def test_the_interval_covers_a_known_effect():
    generator = np.random.default_rng(0)
    is_private, strata = np.arange(200) % 2 == 0, np.arange(200) // 20
    draws = (generator.integers(0, 12, 200) + strata + is_private for _ in range(300))
    found = [permutation_test(scores, is_private, strata, 0.05) for scores in draws]
    assert np.mean([abs(one.effect - 1) < one.half_width for one in found]) == pytest.approx(0.9, abs=0.04)


@given(st.integers(0, 1000), st.integers(3, 30))
def test_welch_follows_the_textbook_formula(seed, size):
    scores = np.random.default_rng(seed).normal(size=40) * np.where(np.arange(40) < size, 3, 1)
    found = welch_test(scores, np.arange(40) < size, 0.01)
    first, second = scores[:size].var(ddof=1) / size, scores[size:].var(ddof=1) / (40 - size)
    freedom = (first + second) ** 2 / (first**2 / (size - 1) + second**2 / (39 - size))
    null = stats.t(freedom, scale=(first + second) ** 0.5)
    assert found.p_value == pytest.approx(null.sf(scores[:size].mean() - scores[size:].mean()))
    assert found.half_width == pytest.approx(null.isf(0.01))


@pytest.mark.filterwarnings("error")
def test_welch_with_one_constant_side_is_the_one_sample_test():
    public = np.arange(90.0, 100.0)
    found = welch_test(np.r_[np.full(10, 100.0), public], np.arange(20) < 10, 0.01)
    assert found.p_value == pytest.approx(stats.ttest_1samp(public, 100, alternative="less").pvalue)


def test_constant_scores_accuse_nobody():
    is_private = np.arange(20) < 10
    assert welch_test(np.ones(20), is_private, 0.01).p_value == 1
    assert permutation_test(np.ones(20, int), is_private, np.zeros(20), 0.01).p_value == 1


def test_balance_of_classes_is_pearsons_test():
    table = np.array([[300, 200, 100], [260, 250, 140]])
    classes = np.concatenate([np.repeat([0, 1, 2], row) for row in table])
    found = balance_test(np.eye(3)[classes], np.arange(1250) < 600, np.zeros(1250))
    assert found == pytest.approx(stats.chi2.sf(stats.chi2_contingency(table).statistic * 1249 / 1250, 2))


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1]
