import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from core.anomaly.baselines import rank
from core.anomaly.config import AnomalyConfig
from core.anomaly.hyperparameters import choose_hyperparameters
from core.anomaly.memory import Memory, entropy, shrink
from core.anomaly.networks import build_network
from core.anomaly.thresholds import tally, threshold_for, without_outliers
from core.anomaly.training import train
from core.anomaly.views import Views
from core.base.progress import SILENT
from core.base.seeds import borrowed_global_seed
from dashboard.anomaly.toy import Toy

seeds = st.integers(0, 10_000)


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_memory_read_matches_a_sum_done_by_hand():
    memory = Memory((1, 3, 2), temperature=1.0, relative=False, anchor=0.0)
    memory.slots.data = torch.tensor([[[2.0, 0], [3, 4], [-1, 0]]])
    read, weights = memory(torch.tensor([[[5.0, 0]]]))
    # The cosines are 1, 0.6 and -1, and the last slot's weight is under 1/3.
    first = 1 / (1 + math.exp(-0.4))
    assert weights[0, 0].tolist() == pytest.approx([first, 1 - first, 0])
    assert read[0, 0].tolist() == pytest.approx([2 * first + 3 * (1 - first), 4 * (1 - first)])


@given(seeds, st.integers(2, 50))
def test_shrinkage_is_the_papers_formula(seed, slots):
    weights, limit = noise(seed, 4, slots).double().softmax(1), 0.9 / slots
    paper = (weights - limit).relu() * weights / ((weights - limit).abs() + 1e-15)
    torch.testing.assert_close(shrink(weights, limit), paper / paper.sum(1, keepdim=True))


@given(st.integers(1, 4096), st.floats(0, 3))
def test_a_row_never_loses_all_its_weights(slots, multiple):
    weights = shrink(torch.zeros(1, slots).softmax(1), multiple / slots)
    assert weights.sum().item() == pytest.approx(1, abs=1e-4)
    assert entropy(weights).item() == pytest.approx(math.log(slots), abs=1e-3)


@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_views_have_unit_variance_and_can_be_undone(seed, features, rank):
    x = noise(seed, 200, features) @ noise(seed + 1, features, features)
    x -= x.mean(0)
    views = Views(("range", "z-score", "whitened"), features, min(rank, features))
    views.fit(x)
    assert views(x).square().mean((1, 2)).tolist() == pytest.approx([1, 1, 1], abs=0.1)
    torch.testing.assert_close(views.invert(views(x)), x.expand(3, -1, -1), atol=1e-3, rtol=1e-3)


def test_whitening_removes_correlation():
    x = noise(0, 2000, 2) @ torch.tensor([[1.0, 0.8], [0, 0.6]])
    views = Views(("whitened",), 2, 2)
    views.fit(x)
    torch.testing.assert_close(views(x)[0].T.cov(), torch.eye(2), atol=0.02, rtol=0)


def test_the_adversarial_stage_pulls_codes_towards_the_prior():
    x = noise(0, 500, 8) @ noise(1, 8, 8)

    def distance(adversarial):
        config = AnomalyConfig(preset="paper", memory=False, adversarial=adversarial, steps=400)
        with borrowed_global_seed(0):
            network = build_network(
                choose_hyperparameters(config, (8,), len(x)).model_copy(update={"learning_rate": 5e-3})
            )
            network.views.fit(x)
            train(network, x, SILENT)
        codes = network(network.present(x)).codes[0]
        return codes.mean(0).norm() + (codes.T.cov() - torch.eye(3)).norm()

    assert distance(True) < distance(False) / 2


def test_the_paper_preset_halves_its_layers_but_not_under_three():
    paper = AnomalyConfig(preset="paper")
    assert choose_hyperparameters(paper, (64,), 1000).widths == (32, 16, 8)
    assert choose_hyperparameters(paper, (16,), 1000).widths == (8, 4, 3)
    images = choose_hyperparameters(paper, (1, 28, 28), 1000)
    assert (images.slots, images.batch_size, images.learning_rate) == (100, 32, 1e-4)


@pytest.mark.parametrize(("held_out", "rate"), [(19, 0.05), (50, 0.1), (300, 0.01)])
def test_thresholds_give_the_rate_on_average(held_out, rate):
    # For exponential scores, the chance of exceeding t is exp(-t).
    draws = np.random.default_rng(0).exponential(size=(2000, held_out))
    assert np.mean([math.exp(-threshold_for(scores, rate)) for scores in draws]) == pytest.approx(rate, rel=0.07)


def test_a_rate_beyond_the_held_out_scores_follows_their_tail():
    draws = 1 + np.random.default_rng(0).pareto(3, size=(500, 100))
    rates = [threshold_for(scores, 0.001) ** -3 for scores in draws]
    assert 0.0005 < np.mean(rates) < 0.002


def test_far_outliers_do_not_raise_the_threshold_of_a_mixed_file():
    normal = np.random.default_rng(0).chisquare(10, 5000)
    assert np.array_equal(without_outliers(np.r_[normal, np.full(500, 1e4)]), normal)


@given(seeds, st.integers(2, 1000))
def test_rankings_agree_with_scikit_learn(seed, count):
    random = np.random.default_rng(seed)
    labels, scores = np.r_[0, 1, random.integers(0, 2, count)], random.normal(size=count + 2).round(2)
    found = rank("any", scores, labels)
    assert found.auc == pytest.approx(roc_auc_score(labels, scores))
    assert found.average_precision == pytest.approx(average_precision_score(labels, scores))
    assert (found.recall[0], found.recall[-1], found.false_alarm_rate[-1]) == (0, 1, 1)


def test_a_tally_leaves_out_items_without_a_label():
    found = tally(np.array([1, 0, 0, 1, 0, 1], bool), np.array([1, 1, 1, 0, 0, -1]))
    assert (found.precision, found.recall, found.false_alarm_rate) == (1 / 2, 1 / 3, 1 / 2)


def test_the_lessons_autoencoder_passes_a_point_that_the_memory_flags():
    plain, remembering = Toy(0), Toy(24)
    assert plain.reconstruct((0.65, 0.35)).error < plain.threshold
    assert remembering.reconstruct((0.65, 0.35)).error > remembering.threshold > remembering.reconstruct((0, 0.6)).error
