"""A step that hides the gradient protects nothing: the model behind it must come out as easy to fool."""

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper, save
from torch import nn
from torch.nn import functional

from core import Classifier, load_model, load_pair
from core.attacks.budget import attack_within
from core.attacks.goal import Goal
from core.attacks.gradients import best_gradients, by_backpropagation, by_bpda
from core.attacks.smallest import smallest_example
from tests.support.models import exact_distances, linear_model, rows

PLAIN = linear_model().requires_grad_(False)
X = torch.tensor(rows(12))


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def goal_behind(network, norm="2"):
    model = Classifier(network if isinstance(network, nn.Module) else Wrapped(network), (12,), PLAIN.class_names)
    return Goal(model, X, PLAIN.logits(X).argmax(1), norm)


def remote(x):
    return torch.tensor(PLAIN.logits(x).tolist())


class FalseGradient(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return remote(x)

    @staticmethod
    def backward(_, gradient):
        return gradient @ PLAIN.network.weight.roll(1, 1)


def assert_same_direction(goal):
    assert best_gradients(goal) is by_bpda
    rivals = goal.likeliest_rivals(goal.logits(X), 1)
    logits, gradient = by_bpda(goal.towards(rivals), X)
    assert torch.equal(logits, goal.logits(X))
    layer = PLAIN.network.weight
    assert functional.cosine_similarity(gradient, layer[goal.classes] - layer[rivals[:, 0]]).min() > 0.99


STEPS = {
    "round": lambda x: PLAIN((x * 100).round() / 100),
    "floor in place": lambda x: PLAIN((x * 100).floor_() / 100),
    "floor division": lambda x: PLAIN(x // 0.01 * 0.01),
    "whole numbers": lambda x: PLAIN((x * 100).int() / 100),
    "threshold": lambda x: PLAIN((x > 0).float()),
    "falling threshold": lambda x: PLAIN(-torch.where(x > 0, -1.0, 1.0)),
    "sign": lambda x: PLAIN(x.sign()),
    "detach": lambda x: PLAIN(x.detach()),
    "numpy": lambda x: PLAIN(torch.from_numpy(x.detach().cpu().numpy().round(2))),
    "no_grad": torch.no_grad()(lambda x: PLAIN(x)),
    "saturated": lambda x: (1000 * PLAIN(x)).softmax(1),
    "hard labels": lambda x: functional.one_hot(PLAIN(x).argmax(1), 4).float(),
}


@pytest.mark.parametrize("step", STEPS)
def test_bpda_keeps_the_outputs_and_finds_the_gradient_behind_a_step(step):
    assert_same_direction(goal_behind(STEPS[step]))


@pytest.mark.parametrize("operator", ["Floor", "Greater"])
def test_bpda_sees_into_an_onnx_graph(operator, tmp_path):
    values = {"w": PLAIN.network.weight.numpy().T, "zero": np.float32(0)}
    nodes = [
        helper.make_node(operator, ["x", "zero"] if operator == "Greater" else ["x"], ["stepped"]),
        helper.make_node("Cast", ["stepped"], ["real"], to=TensorProto.FLOAT),
        helper.make_node("MatMul", ["real", "w"], ["y"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", size])] for name, size in (("x", 12), ("y", 4))
    ]
    graph = helper.make_graph(nodes, "stepped", *ends, [numpy_helper.from_array(v, name) for name, v in values.items()])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), tmp_path / "m.onnx")
    model = load_model(tmp_path / "m.onnx")
    assert_same_direction(Goal(model, X, model.logits(X).argmax(1), "2"))


@pytest.mark.parametrize(
    "network",
    [PLAIN.network, lambda x: PLAIN(x * (x > 0).float()), lambda x: PLAIN(x + (x.round() - x).detach())],
    ids=["linear", "hand-written ReLU", "its own straight-through step"],
)
def test_true_gradients_are_left_alone(network):
    assert best_gradients(goal_behind(network)) is by_backpropagation


@pytest.mark.parametrize(
    ("network", "norm", "slack"),
    [
        (remote, "inf", 1.05),
        (FalseGradient.apply, "1", 1.05),
        (lambda x: functional.one_hot(remote(x).argmax(1), 4).float(), "2", 1.3),
    ],
    ids=["scores", "false gradients", "labels"],
)
def test_both_searches_go_on_without_gradients(network, norm, slack):
    goal = goal_behind(network, norm)
    exact = torch.tensor([exact_distances(PLAIN, point.numpy(), norm).min() for point in X])
    eps = float(exact.quantile(0.7))
    found = attack_within(goal, eps)
    assert found.distances[slack * exact < eps].isfinite().all()
    assert found.suspect[found.distances.isinf()].all()

    others = 3 * torch.tensor(rows(64, seed=5))
    best, with_gradients = smallest_example(goal, goal.likeliest_rivals(PLAIN(X), 3), others, goal.logits(others), 0.05)
    assert (best.distances / exact).median() < slack
    assert (with_gradients / exact).median() > 2


def test_the_masked_sample_is_as_easy_to_fool_as_its_twin():
    distances = []
    for name in ("sample:cnn", "sample:cnn-masked"):
        model, data = load_pair(name, "sample:fashion-mnist", part="test")
        x = data.take(slice(4)).tensor()
        logits = model.logits(x)
        goal = Goal(model, x, logits.argmax(1), "2")
        distances.append(smallest_example(goal, goal.likeliest_rivals(logits, 1), x, logits, 8 / 255).best.distances)
    assert distances[1] == pytest.approx(distances[0], rel=0.1)
