import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from core import Classifier, Dataset, InputError, RobustnessConfig, RobustnessResult, assess_robustness, load_pair
from core.base.norms import NORMS
from tests.support.models import exact_distances, linear_model, rows


def assess(model, x, y=None, **settings):
    config = RobustnessConfig(**{"batches": 10, "batch_size": 16, "radius": 100} | settings)
    return assess_robustness(model, Dataset(x, y), config)


def sample(model, count=6, **settings):
    pair = load_pair(f"sample:{model}", "sample:fashion-mnist", part="test", limit=count)
    return assess_robustness(*pair, RobustnessConfig(**{"batches": 12, "batch_size": 16} | settings))


@given(st.sampled_from(NORMS), st.integers(2, 40), st.integers(2, 12), st.integers(0, 999))
def test_linear_models_get_their_exact_distance(norm, dimension, classes, seed):
    model, x = linear_model(dimension, classes, seed), rows(2, dimension, seed)
    for item, point in zip(assess(model, x, norm=norm, radius=1e4).inputs, x, strict=True):
        exact = exact_distances(model, point, norm)
        assert item.score == pytest.approx(exact.min(), rel=1e-3)
        assert item.score <= item.attack_distance == pytest.approx(exact.min(), rel=1e-2)
        assert (item.targets[0].target, item.targets[0].fit, item.flags) == (exact.argmin(), None, [])


def test_a_thousand_classes_are_narrowed_to_the_right_one():
    model, x = linear_model(30, 1000), rows(3, 30)
    for item, point in zip(assess(model, x).inputs, x, strict=True):
        assert item.score == pytest.approx(exact_distances(model, point, "2").min(), rel=1e-3)
        assert len(item.targets) <= 3
        assert len(item.targets) + len(item.dropped_targets) == 999


def test_distances_are_in_the_users_units_whatever_the_preprocessing():
    plain, scaled = linear_model(), linear_model(std=(0.25,))
    assert assess(scaled, rows(1) / 4).inputs[0].score == pytest.approx(assess(plain, rows(1)).inputs[0].score / 4)


def test_a_smooth_model_approaches_its_known_lipschitz_constant():
    class Bowl(nn.Module):
        """g = 4 − ‖x‖², whose steepest slope within 1 of (0.5, 0) is 3."""

        def forward(self, x):
            return torch.stack([4 - x.square().sum(1), 0 * x[:, 0]], 1)

    model = Classifier(Bowl(), (2,), ["in", "out"])
    (item,) = assess(model, np.float32([[0.5, 0]]), radius=1, batches=100, batch_size=64).inputs
    assert item.targets[0].lipschitz == pytest.approx(3, rel=0.01)
    assert item.targets[0].fit.ks_p > 0.05
    assert (item.score, item.flags) == (1, ["capped"])
    assert item.attack_distance == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize("target", ["all", "top2", "least", "random", "c3", "C3", "3"])
def test_each_way_of_choosing_targets(target):
    model, x = linear_model(), rows(1)
    order = model.logits(torch.tensor(x))[0].argsort(descending=True).tolist()
    assert order[0] != 3
    (item,) = assess(model, x, target=target).inputs
    chosen = {score.target for score in item.targets}
    expected = {"all": set(order[1:]), "top2": {order[1]}, "least": {order[-1]}, "random": chosen - {order[0]}}
    assert chosen == expected.get(target, {3})
    for score in item.targets:
        assert score.score == pytest.approx(exact_distances(model, x[0], "2")[score.target], rel=1e-3)
    assert item.adversarial_class in chosen


def test_inputs_that_are_wrong_or_already_the_target_stay_out_of_the_summary():
    model, x = linear_model(), rows(12)
    predicted = model.logits(torch.tensor(x)).argmax(1).numpy()
    labels = np.where(np.arange(12) == 1, (predicted + 1) % 4, predicted)
    result = assess(model, x, labels, target=str(predicted[0]))
    expected = [row for row in range(12) if row != 1 and predicted[row] != predicted[0]]
    assert [item.position for item in result.counted] == expected
    assert f"over {len(expected)} inputs" in result.finding
    assert "misclassified: 1 of 12" in " ".join(result.notes)


def test_an_unknown_target_names_the_choices():
    with pytest.raises(InputError, match="from 0 to 3"):
        assess(linear_model(), rows(1), target="4")


def test_a_cliff_that_sampling_misses_refutes_the_estimate():
    class Cliff(nn.Module):
        def forward(self, x):
            return torch.stack([1 - x[:, 0] - (x[:, 0] > 0.6).float(), 0 * x[:, 0]], 1)

    result = assess(Classifier(Cliff(), (2,), ["a", "b"]), np.zeros((1, 2), np.float32), radius=5)
    (item,) = result.inputs
    assert (item.raw_score, item.flags) == (pytest.approx(1), ["refuted"])
    assert item.score == item.attack_distance == pytest.approx(0.6, rel=0.01)
    assert "refuted" in result.finding


def test_a_model_that_ignores_its_input_gets_no_praise():
    class Constant(nn.Module):
        def forward(self, x):
            return torch.tensor([1.0, 0.0]).expand(len(x), 2)

    result = assess(Classifier(Constant(), (12,), ["a", "b"]), rows(1))
    assert math.isinf(result.inputs[0].attack_distance)
    assert "masked" in result.finding


def test_adversarial_training_wins_and_masking_is_exposed():
    plain, defended, masked = (sample(name, 4, norm="inf") for name in ("cnn", "cnn-adversarial", "cnn-masked"))
    for weak, hidden in zip(plain.inputs, masked.inputs, strict=True):
        assert hidden.attack_distance < 3 * weak.attack_distance
        assert hidden.raw_score == masked.radius
        assert hidden.score == hidden.attack_distance
    for figure in ("score", "attack_distance"):
        weak, strong, hidden = (
            np.median([getattr(item, figure) for item in run.inputs]) for run in (plain, defended, masked)
        )
        assert strong > 2 * weak
        assert strong > hidden
    assert (plain.masked, defended.masked, masked.masked) == (False, False, True)
    assert "masks its gradients" in masked.finding


def test_examples_are_real_and_dropping_targets_changes_nothing():
    model, data = load_pair("sample:mlp", "sample:fashion-mnist", part="test", limit=6)
    pruned, full = sample("mlp"), sample("mlp", target="all")
    assert sum(len(item.dropped_targets) for item in pruned.inputs) > 12
    for item, whole, x in zip(pruned.inputs, full.inputs, data.tensor(), strict=True):
        assert item.targets[0].target == whole.targets[0].target
        assert item.raw_score == pytest.approx(whole.raw_score, rel=0.02)
        assert item.interval[0] <= item.raw_score <= item.interval[1]
        example = torch.tensor(item.adversarial)
        assert model(example[None]).argmax() == item.adversarial_class != item.predicted
        assert (example - x).norm() == pytest.approx(item.attack_distance, rel=1e-4)
        assert 0 <= example.min() <= example.max() <= 1


def test_the_papers_comparison_on_a_linear_model():
    model, x = linear_model(), rows(2)
    for item in assess(model, x, compare=True, radius=5, target="top2").inputs:
        assert item.comparison["Carlini-Wagner"] == pytest.approx(item.attack_distance, rel=0.05)
        assert item.comparison["I-FGSM"] == pytest.approx(item.attack_distance, rel=0.05)
        assert item.comparison["SLOPE"] > item.score


def test_a_run_is_seeded_saves_whole_and_leaves_the_caller_alone(tmp_path):
    model, data = load_pair("sample:mlp", "sample:fashion-mnist", limit=2)
    model.train().requires_grad_(True)
    state, before = torch.get_rng_state(), model.fingerprint()
    with torch.no_grad():
        first, again, other = (
            assess_robustness(model, data, RobustnessConfig(preset="quick", seed=seed)) for seed in (1, 1, 2)
        )
    assert first.details() == again.details() != other.details()
    assert torch.equal(state, torch.get_rng_state())
    assert (model.training, model.fingerprint()) == (True, before)
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())
    first.save(tmp_path / "result.json")
    assert RobustnessResult.load(tmp_path / "result.json").model_dump_json() == first.model_dump_json()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA GPU.")
def test_cpu_and_gpu_agree():
    """The two draw different random points, so scores agree as two seeds do, and attacks to a few percent."""
    on_cpu, on_gpu = (sample("cnn", device=device, batches=50, batch_size=128) for device in ("cpu", "cuda"))
    for here, there in zip(on_cpu.inputs, on_gpu.inputs, strict=True):
        assert there.raw_score == pytest.approx(here.raw_score, rel=0.35)
        assert there.attack_distance == pytest.approx(here.attack_distance, rel=0.05)
