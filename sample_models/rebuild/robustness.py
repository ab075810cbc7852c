"""Plain, defended and gradient-masking classifiers of Fashion-MNIST."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from core.base.files import SAMPLES
from core.base.seeds import make_generator
from core.models.classifier import Classifier
from core.models.native import save_native
from core.robustness.config import RobustnessConfig
from core.robustness.request import RobustnessRequest
from core.training.loop import Schedule, train
from core.training.networks import Blueprint, build_network
from sample_models.rebuild.fashion import CLASSES, full_fashion

CNN = Blueprint(architecture="cnn", input_shape=(1, 28, 28), classes=10, width=16)
MLP = CNN.model_copy(update={"architecture": "mlp", "width": 512})
BOUNDED = CNN.model_copy(update={"activation": "bounded-relu"})
MASKED = CNN.model_copy(update={"input_levels": 256})
TEMPERATURE = 20
EPSILON = 0.1

RECIPES = {
    "mlp": "One hidden layer of 512 units, 20 epochs.",
    "cnn": "Convolutions of 16 and 32 channels and a hidden layer of 64 units, 6 epochs.",
    "cnn-adversarial": "The cnn, trained 4 more epochs on adversarial examples (3 steps of PGD, L∞ radius 0.1).",
    "cnn-distilled": "The cnn's layers, defensively distilled at temperature 20: teacher and student, 5 epochs each.",
    "cnn-bounded-relu": "The cnn's layers, with ReLU capped at 1 and Gaussian noise of 0.1 on its inputs, 6 epochs.",
    "cnn-masked": "The cnn's own weights, behind a rounding of the input to 256 levels. That hides its gradients "
    "and protects nothing.",
}


def _demo(model: str, limit: int, versus: tuple[str, ...] = (), **settings: Any) -> RobustnessRequest:
    config = RobustnessConfig(**settings)
    return RobustnessRequest(model=model, data="sample:fashion-mnist", limit=limit, versus=versus, config=config)


DEMOS = {
    "robustness": _demo("sample:cnn", 40, norm="inf", compare=True),
    "robustness-defended": _demo("sample:cnn", 20, ("sample:cnn-adversarial", "sample:cnn-masked"), norm="inf"),
    "robustness-budgets": _demo("sample:cnn", 200, eps="1/255,2/255,4/255,8/255"),
    "robustness-damage": _demo("sample:cnn", 1000, damage=True),
}


def rebuild(fashion_folder: Path) -> None:
    training, test = full_fashion(fashion_folder)
    x, y = training.tensor(), torch.tensor(training.y)
    generator = make_generator(0)

    def fit(
        network: nn.Module,
        epochs: int,
        batches: Callable = lambda at: (x[at], y[at]),
        heat: int = 1,
        rate: float = 4e-3,
    ) -> nn.Module:
        def loss(logits: Tensor, targets: Tensor) -> Tensor:
            return nn.functional.cross_entropy(logits / heat, targets)

        train(network, len(x), batches, Schedule(epochs=epochs, learning_rate=rate), seed=0, loss=loss)
        return network

    def ship(name: str, network: nn.Module, plan: Blueprint) -> Classifier:
        model = Classifier(network, plan.input_shape, CLASSES).eval()
        save_native(model, plan, SAMPLES / f"{name}.safetensors")
        accuracy = (model.logits(test.tensor()).argmax(1).numpy() == test.y).mean()
        card = {
            "recipe": RECIPES[name],
            "trained_on": "The 60,000 training images of Fashion-MNIST, with AdamW and a cosine schedule.",
            "test_accuracy": round(float(accuracy), 4),
        }
        (SAMPLES / f"{name}.json").write_text(json.dumps(card, indent=2, ensure_ascii=False) + "\n", "utf-8")
        print(f"{name}: {accuracy:.2%}")
        return model

    ship("mlp", fit(build_network(MLP), 20, rate=1e-3), MLP)
    cnn = ship("cnn", fit(build_network(CNN), 6), CNN).network

    masked = build_network(MASKED)
    masked.get_submodule("1").load_state_dict(cnn.state_dict())
    ship("cnn-masked", masked, MASKED)

    def noisy(at: Tensor) -> tuple[Tensor, Tensor]:
        return (x[at] + 0.1 * torch.randn(x[at].shape, generator=generator)).clamp(0, 1), y[at]

    ship("cnn-bounded-relu", fit(build_network(BOUNDED), 6, noisy), BOUNDED)

    teacher = Classifier(fit(build_network(CNN, 1), 5, heat=TEMPERATURE), CNN.input_shape, CLASSES)
    soft_labels = (teacher.logits(x) / TEMPERATURE).softmax(1)
    ship("cnn-distilled", fit(build_network(CNN, 2), 5, lambda at: (x[at], soft_labels[at]), TEMPERATURE), CNN)

    ship("cnn-adversarial", fit(cnn, 4, lambda at: (_attacked(cnn, x[at], y[at], generator), y[at])), CNN)


def _attacked(network: nn.Module, x: Tensor, y: Tensor, generator: torch.Generator) -> Tensor:
    """Projected gradient descent from a random start (Madry et al., 2018)."""
    low, high = (x - EPSILON).clamp_min(0), (x + EPSILON).clamp_max(1)
    point = low + (high - low) * torch.rand(x.shape, generator=generator)
    for _ in range(3):
        (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(network(point.requires_grad_()), y), point)
        point = (point.detach() + EPSILON / 2 * gradient.sign()).clamp(low, high)
    return point
