import math
import re

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from core import Classifier, Dataset, InputError, RobustnessConfig, RobustnessResult, assess_robustness, load_pair
from core.base.norms import NORMS
from core.base.seeds import borrowed_global_seed
from tests.support.models import exact_distances, linear_model, rows


class Bowl(nn.Module):
    """g = 4 − ‖x‖², whose steepest slope within 1 of (0.5, 0) is 3."""

    def forward(self, x):
        return torch.stack([4 - x.square().sum(1), 0 * x[:, 0]], 1)


def assess(model, x, y=None, **settings):
    config = RobustnessConfig(**{"batches": 10, "batch_size": 16, "radius": 100, "units": "raw"} | settings)
    return assess_robustness(model, Dataset(x, y), config)


def sample(model, count=6, **settings):
    pair = load_pair(f"sample:{model}", "sample:fashion-mnist", part="test", limit=count)
    return assess_robustness(*pair, RobustnessConfig(**{"batches": 12, "batch_size": 16, "proof": "never"} | settings))


@given(st.sampled_from(NORMS), st.integers(2, 40), st.integers(2, 12), st.integers(0, 999))
def test_linear_models_get_their_exact_distance(norm, dimension, classes, seed):
    model, x = linear_model(dimension, classes, seed), rows(2, dimension, seed)
    for item, point in zip(assess(model, x, norm=norm, radius=1e4).inputs, x, strict=True):
        exact = exact_distances(model, point, norm)
        assert item.score == pytest.approx(exact.min(), rel=1e-3)
        # An example must cross the boundary by more than rounding error, which shows for an input that lies on it.
        assert item.score <= item.attack_distance == pytest.approx(exact.min(), rel=1e-2, abs=2e-4)
        assert item.certified == pytest.approx(exact.min(), rel=2e-2)
        assert item.certified <= exact.min() * (1 + 1e-5)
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
    assert f"{len(expected)} tried)" in result.finding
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
    assert "the attack did better than it allowed" in " ".join(result.notes)
    assert "CLEVER" not in result.finding


def test_a_steep_stretch_that_sampling_misses_lowers_the_score():
    class Ramp(nn.Module):
        """g falls with slope 1 in x, and with slope 5 in a thin tube along the way to the boundary."""

        def forward(self, x):
            tube = (1 - 20 * x[:, 1:].abs().sum(1)).relu()
            return torch.stack(
                [1 - x[:, 0] - 4 * tube * ((x[:, 0] - 0.2).relu() - (x[:, 0] - 0.4).relu()), 0 * x[:, 0]], 1
            )

    (item,) = assess(Classifier(Ramp(), (30,), ["a", "b"]), np.zeros((1, 30), np.float32), radius=5).inputs
    assert item.attack_distance == pytest.approx(0.36, rel=0.01)
    assert (item.raw_score, item.score) == (pytest.approx(1), pytest.approx(1 / 5))
    assert item.flags == ["refuted"]


def test_the_second_order_score_of_a_bowl_is_its_true_distance():
    model = Classifier(Bowl(), (2,), ["in", "out"])
    (item,) = assess(model, np.float32([[0.5, 0]]), radius=3, second_order=True).inputs
    assert item.second_order == pytest.approx(1.5, rel=1e-3)
    assert item.score < 0.6


@pytest.mark.parametrize(("activation", "smooth"), [(nn.Tanh, True), (nn.Identity, True), (nn.ReLU, False)])
def test_only_a_smooth_network_gets_a_second_order_score(activation, smooth):
    with borrowed_global_seed(0):
        model = Classifier(nn.Sequential(nn.Linear(12, 16), activation(), nn.Linear(16, 3)), (12,), "abc")
    if smooth:
        (item,) = assess(model, rows(1), radius=5, second_order=True).inputs
        assert 0 < item.second_order <= item.attack_distance
    else:
        with pytest.raises(InputError, match="smooth"):
            assess(model, rows(1), radius=5, second_order=True)


def test_a_photograph_with_many_classes_is_screened_to_the_right_target():
    class Pooled(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = linear_model(30, 300).network

        def forward(self, x):
            return self.head(40 * (x.view(len(x), 30, -1).mean(2) - 0.5))

    model = Classifier(Pooled(), (1, 180, 190), list(map(str, range(300))))
    x = np.repeat(0.5 + rows(2, 30) / 40, 1140, 1).reshape(2, 1, 180, 190)
    result = assess_robustness(model, Dataset(x), RobustnessConfig(preset="quick", proof="never"))
    for item, point in zip(result.inputs, rows(2, 30), strict=True):
        exact = exact_distances(linear_model(30, 300), point, "2") * 1140**0.5 / 40
        assert (item.targets[0].target, item.raw_score) == (exact.argmin(), pytest.approx(exact.min(), rel=1e-3))
        assert (item.points, item.batch_maxima.shape) == (160, (1, 20))
        assert len(item.dropped_targets) == 298


def test_a_proof_that_does_not_fit_the_preset_is_explained(monkeypatch):
    monkeypatch.setattr("core.bounds.api.Prover.cost", lambda *_: 4e11)
    assert assess(linear_model(), rows(1)).inputs[0].certified > 0
    result = assess(linear_model(), rows(2))
    assert result.inputs[0].certified is None
    assert result.no_proof in result.notes
    assert "--preset thorough" in result.no_proof
    assert assess(linear_model(), rows(2), proof="always").inputs[0].certified > 0


def test_a_model_that_ignores_its_input_gets_no_praise():
    class Constant(nn.Module):
        def forward(self, x):
            return torch.tensor([1.0, 0.0]).expand(len(x), 2)

    result = assess(Classifier(Constant(), (12,), ["a", "b"]), rows(1))
    assert math.isinf(result.inputs[0].attack_distance)
    assert "masks its gradients" in result.finding


def test_adversarial_training_wins_and_masking_is_exposed(tmp_path):
    config = RobustnessConfig(norm="inf", batches=12, batch_size=16, proof="never")
    others = ["sample:cnn", "sample:cnn-adversarial"]
    result = assess_robustness(
        "sample:cnn-masked", "sample:fashion-mnist", config, limit=4, versus=others, output=tmp_path
    )
    masked, plain, defended = result.each
    for weak, hidden, strong in zip(plain.inputs, masked.inputs, defended.inputs, strict=True):
        assert hidden.attack_distance < weak.attack_distance + 1 / 255
        assert strong.attack_distance > weak.attack_distance
        assert (hidden.raw_score, hidden.score, hidden.targets[0].score) == (masked.radius, None, None)
    assert (plain.masked, defended.masked, masked.masked) == (False, False, True)
    assert "masks its gradients" in masked.finding
    assert re.match("cnn-adversarial is the hardest to fool: .* Then come cnn and cnn-masked", result.finding)
    assert pd.read_csv(tmp_path / "scores.csv")[["score", "raw score"]].isna().all(axis=None)
    assert pd.read_csv(tmp_path / "scores-2.csv")["score"].notna().all()


def test_a_masked_input_that_was_stored_with_a_score_opens_without_one():
    (item,) = assess(linear_model(), rows(1)).inputs
    opened = type(item).model_validate(item.model_dump() | {"flags": ["masked"]})
    assert (opened.score, opened.targets[0].score) == (None, None)


def test_one_model_is_tried_with_the_examples_of_another():
    class Hidden(nn.Module):
        """The same decisions, with nothing else to go by."""

        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, x):
            return nn.functional.one_hot(self.inner(x).argmax(1), 4).float()

    plain = linear_model(60)
    hidden = Classifier(Hidden(plain), (60,), plain.class_names)
    config = RobustnessConfig(batches=4, batch_size=4, proof="never")
    result = assess_robustness(plain, rows(2, 60), config, versus=[hidden])
    for own, other in zip(*(each.inputs for each in result.each), strict=True):
        assert other.attack_distance == pytest.approx(own.attack_distance, rel=0.01)
    assert "no clear difference" in result.finding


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
