"""Copies are found, and stay on one side of a split."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from core import Dataset, load_table
from core.data.identity import copies_in, related
from core.data.splits import assign_folds

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(2, 5), st.booleans())
def test_folds_keep_groups_whole_and_none_is_empty(seed, count, stratified):
    random = np.random.default_rng(seed)
    kinds, groups = random.integers(3, size=60), random.integers(12, size=60) * 7
    folds = assign_folds(groups, count, seed, kinds if stratified else None)
    assert set(folds) == set(range(count))
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


@given(seeds, st.integers(2, 5))
def test_folds_of_unrelated_examples_share_each_kind_evenly(seed, count):
    kinds = np.random.default_rng(seed).integers(3, size=60)
    folds = assign_folds(np.arange(60), count, seed, kinds)
    assert all(np.ptp(np.bincount(folds[kinds == kind], minlength=count)) <= 1 for kind in range(3))


def test_a_copy_joins_two_groups():
    x = np.array([[1], [2], [2], [3], [4]], np.float32)
    numbers = related(Dataset(x, groups=np.array([0, 0, 1, 1, 2])))
    assert len(set(numbers[:4])) == 1 and numbers[4] != numbers[0]


@given(seeds, st.integers(2, 20))
def test_repeated_measurements_are_copies(seed, times):
    rows = np.random.default_rng(seed).normal(size=(30, 4))
    table = load_table(np.tile(rows, (times, 1)))
    assert related(table).tolist() == list(range(30)) * times
    assert copies_in(load_table(np.vstack([rows[:2], rows[:2] + 1])), table).tolist() == [True, True, False, False]


@given(seeds)
def test_rows_that_are_equal_by_chance_or_by_being_the_usual_state_are_not(seed):
    random = np.random.default_rng(seed)
    for rows in random.integers(3, size=(300, 3)), np.vstack([np.zeros((200, 5)), random.normal(size=(100, 5))]):
        assert len(set(related(load_table(rows)))) == 300
