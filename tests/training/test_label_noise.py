"""The heads and the noise model, on data whose wrong labels are known."""

import numpy as np
import pytest
from scipy.special import softmax

from core.training import heads
from core.training.label_noise import NoiseModel


def blobs(count, classes=4, spread=0.6, seed=0):
    random = np.random.default_rng(seed)
    truth = np.arange(count) % classes
    return random.normal(size=(classes, 24))[truth] + 2 * spread * random.normal(size=(count, 24)), truth


def chances(features, labels, classes=4, groups=None):
    probabilities = heads.out_of_fold(features, labels, classes, groups)
    return NoiseModel.fit(probabilities, labels).chance_wrong(probabilities, labels)


def test_leaving_a_group_out_equals_fitting_without_it():
    features, truth = blobs(40)
    directions = (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float32)
    groups, targets = np.minimum(np.arange(40), 30) // 2 * 2 + (np.arange(40) == 3), np.eye(4, dtype="f")[truth]
    found = heads.Head(directions, groups).left_out(targets)
    kernel, mean = np.exp(heads._SHARPNESS * (directions @ directions.T - 1)), targets.mean(0)
    for group in np.unique(groups):
        seen = groups != group
        system = kernel[seen][:, seen] + heads._PENALTY * np.eye(seen.sum())
        expected = mean + kernel[~seen][:, seen] @ np.linalg.solve(system, targets[seen] - mean)
        assert found[~seen] == pytest.approx(expected, abs=1e-4)


def test_the_noise_model_recovers_which_class_slips_to_which():
    random = np.random.default_rng(0)
    q = softmax(6 * random.normal(size=(4000, 4)), 1)
    truth = (q.cumsum(1) < random.random((4000, 1))).sum(1)
    labels = np.where((truth == 0) & (random.random(4000) < 0.3), 1, truth)
    model = NoiseModel.fit(q, labels)
    slips = model.rate * model.confusion
    assert slips[0, 1] == pytest.approx(0.3, abs=0.08)
    assert np.delete(slips, 1).max() < 0.03
    chance = model.chance_wrong(q, labels)
    assert chance.sum() == pytest.approx((labels != truth).sum(), rel=0.25)
    assert (labels != truth)[chance > 0.8].mean() > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_one_plain_mistake_stands_out_in_a_small_set(seed):
    features, labels = blobs(80, spread=0.3, seed=seed)
    labels[0] = 1
    chance = chances(features, labels)
    assert chance[0] > 0.8
    assert chance[1:].max() < 0.2


def test_copies_do_not_vouch_for_each_other():
    features, labels = blobs(80, spread=0.3)
    labels[0] = 1
    twice = np.r_[np.arange(80), [0] * 5]
    assert chances(features[twice], labels[twice], groups=twice)[0] > 0.8


@pytest.mark.parametrize("spread", [0.3, 1.5, 100])
def test_right_labels_are_not_blamed_for_hard_examples(spread):
    assert (chances(*blobs(160, spread=spread)) > 0.5).sum() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_smaller_class_that_nothing_predicts_is_not_blamed(seed):
    random = np.random.default_rng(seed)
    features, labels = random.normal(size=(200, 24)), (random.random(200) < 0.2).astype(int)
    assert chances(features, labels, classes=2).max() < 0.4
