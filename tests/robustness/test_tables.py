from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from core import Classifier, Dataset, InputError, RobustnessConfig, assess_robustness
from core.base.norms import DUAL, NORMS
from core.robustness.tables.changes import changes, in_words
from core.robustness.tables.columns import Columns
from tests.support.models import linear_model, rows

NAMES = ("income", "age", "late", "owner", "region_north", "region_south", "region_west")


def loans(seed=0, count=200):
    rng = np.random.default_rng(seed)
    numbers = [
        rng.uniform(2e4, 9e4, count),
        rng.integers(20, 28, count),
        rng.integers(0, 4, count),
        rng.integers(0, 2, count),
    ]
    return np.column_stack([*numbers, np.eye(3)[rng.integers(0, 3, count)]]).astype(np.float32)


def scorer(x, weights):
    """Two classes, by the sign of a weighted sum of standardised columns."""
    layer = nn.Linear(x.shape[1], 2, bias=False)
    layer.weight.data = torch.tensor(np.stack([0 * weights, weights]), dtype=torch.float32)
    return Classifier(layer, x.shape[1:], ["declined", "granted"], mean=x.mean(0).tolist(), std=x.std(0).tolist())


def assess(model, x, limit=4, skip=0, output=None, **more):
    config = RobustnessConfig(batches=4, batch_size=8, **more)
    data = Dataset(x, columns=NAMES if x.shape[1] == len(NAMES) else ())
    return assess_robustness(model, data, config, limit=limit, skip=skip, output=output)


def exhaustive(x, row, weights, norm):
    """Every setting of the whole numbers and the category, each completed by the income that flips the answer."""
    mean, spread = x.mean(0), x.std(0)
    settings = product(range(20, 28), range(4), range(2), np.eye(3))
    trials = np.array([[row[0], age, late, owner, *region] for age, late, owner, region in settings], float)
    lead, side = (trials - mean) / spread @ weights, np.sign((row - mean) / spread @ weights)
    trials[:, 0] -= np.where(lead * side > 0, lead / weights[0] * spread[0], 0)
    allowed = (trials[:, 0] >= x[:, 0].min()) & (trials[:, 0] <= x[:, 0].max())
    return np.linalg.norm((trials - row) / spread, float(norm), axis=1)[allowed].min()


def assert_allowed(x, changed):
    assert ((x.min(0) <= changed) & (changed <= x.max(0))).all()
    assert (changed[..., 1:] % 1 == 0).all()
    assert (changed[..., 4:].sum(-1) == 1).all()


@settings(max_examples=9)
@given(st.sampled_from(NORMS), st.integers(0, 999))
def test_the_search_matches_an_exhaustive_one_and_keeps_the_rules(norm, seed):
    x, weights = loans(seed), np.random.default_rng(seed).normal(size=7)
    model = scorer(x, weights)
    for item in assess(model, x, norm=norm).inputs:
        assert_allowed(x, item.adversarial)
        assert model(torch.tensor(item.adversarial)[None]).argmax() != item.predicted
        assert item.attack_distance == pytest.approx(exhaustive(x, item.x, weights, norm), rel=0.02, abs=1e-3)
        assert np.linalg.norm((item.adversarial - item.x) / x.std(0), float(norm)) == pytest.approx(
            item.attack_distance, rel=1e-3
        )
        assert max(item.certified, item.score) <= item.attack_distance


@pytest.mark.parametrize("norm", NORMS)
def test_a_fixed_column_counts_in_no_number(norm):
    x, weights = loans(), np.array([1, 3, -1, 0.5, 0.3, 0, -0.3])
    for item in assess(scorer(x, weights), x, norm=norm, fixed=["Age", "region"]).inputs:
        plane = abs((item.x - x.mean(0)) / x.std(0) @ weights) / np.linalg.norm(weights[[0, 2, 3]], float(DUAL[norm]))
        assert item.certified == pytest.approx(plane, rel=0.02)
        assert item.targets[0].lipschitz == pytest.approx(
            np.linalg.norm(weights[[0, 2, 3]], float(DUAL[norm])), rel=1e-3
        )
        assert item.adversarial is None or (item.adversarial[[1, 4, 5, 6]] == item.x[[1, 4, 5, 6]]).all()


def test_a_row_gets_one_answer_alone_and_in_company(tmp_path):
    x = loans()
    model = scorer(x, np.array([1, 0, -1, 0, 0, 0, 0]))
    together, alone = assess(model, x), assess(model, x, limit=1, skip=2, output=tmp_path)
    assert alone.radius == together.radius
    assert alone.inputs[0].change == together.inputs[2].change
    assert "typical" not in alone.finding
    assert pd.read_csv(tmp_path / "scores.csv")["change"][0] == alone.inputs[0].change
    assert "income" in set(pd.read_csv(tmp_path / "changes.csv")["column"])


def test_a_lone_row_is_judged_alike_wherever_zero_lies():
    def judged(centre):
        network = nn.Sequential(nn.Tanh(), linear_model(3, 2).network)
        network[1].bias.data.zero_()
        return assess(Classifier(network, (3,), "ab", mean=(centre,)), centre + rows(1, 3) / 4)

    near, far = judged(0.0), judged(1000.0)
    assert far.radius == near.radius
    assert far.inputs[0].score == pytest.approx(near.inputs[0].score, rel=0.05)
    assert not far.masked


def test_examples_at_a_budget_keep_the_rules(tmp_path):
    x, weights = loans(), np.array([1, 0.5, -1, 0.5, 0.3, 0, -0.3])
    result = assess(scorer(x, weights), x, limit=20, eps=[0.5, 1.0], output=tmp_path)
    exact = np.array([exhaustive(x, row, weights, "2") for row in x[:20]])
    assert [score.held.tolist() for score in result.budgets] == [(exact > eps).tolist() for eps in (0.5, 1.0)]
    assert_allowed(x, np.load(tmp_path / "adversarial.npz")["x"])


def test_categories_are_found_by_name_or_by_their_values():
    rng = np.random.default_rng(0)
    first, second, third = (np.eye(3)[rng.integers(0, 3, 60)] for _ in range(3))
    names = ["is_old", "is_rich", "job_type_a", "job_type_b", "red", "green", "blue", "size=S", "size=M", "size=L"]
    x = np.column_stack([rng.integers(0, 2, (60, 2)), first[:, 1:], second, 2.5 * third - 0.7])
    found = {tuple(each.members): (each.name, each.may_be_none) for each in Columns.learnt(names, x).categories}
    assert found == {(2, 3): ("job_type", True), (4, 5, 6): ("red to blue", False), (7, 8, 9): ("size", False)}


def test_a_change_reads_as_a_sentence():
    columns, row = Columns.learnt(NAMES, loans()), np.array([50_000, 25, 1, 1, 1, 0, 0.0])
    assert in_words(changes(columns, row, row + np.array([-4000, 0, 1, 0, 0, 0, 0]))) == "late up by one and income −8%"
    moved = row + np.array([0, 0, 0, -1, -1, 0, 1])
    assert in_words(changes(columns, row, moved)) == "region from north to west and owner from 1 to 0"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"fixed": ["height"]}, "no column height"),
        ({"fixed": NAMES}, "nothing can change"),
        ({"damage": True}, "is a table"),
    ],
)
def test_settings_that_do_not_suit_the_table_are_refused(more, message):
    with pytest.raises(InputError, match=message):
        assess(scorer(loans(), np.ones(7)), loans(), **more)
