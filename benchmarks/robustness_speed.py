"""CLEVER beside ART's clever_u at the same number of gradient samples a target, and beside the bare passes.

ART takes its gradients from one pool of 10 × batch_size points a target, so its batch_size is a tenth of our samples.
"""

import argparse
import math
from collections.abc import Callable
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any
from unittest.mock import patch

import torch
from art.estimators.classification import PyTorchClassifier
from art.metrics import clever_u
from sklearn.datasets import load_sample_image

from benchmarks.tables import print_table
from core import Classifier, Dataset, RobustnessConfig, assess_robustness, load_model, load_pair
from core.base.devices import choose_device, device_name
from core.robustness.clever.gradients import GradientNorms

IMAGENETTE = [0, 217, 482, 491, 497, 566, 569, 571, 574, 701]
Case = tuple[Classifier, Dataset, tuple[int, int]]


def fashion(name: str, inputs: int) -> Case:
    model, data = load_pair(f"sample:{name}", "sample:fashion-mnist", part="test", limit=inputs)
    return model, data, RobustnessConfig().budget


def resnet(side: int, budget: tuple[int, int]) -> Case:
    """ImageNet weights with the head cut to ten classes: ART would take days on a thousand."""
    full = load_model("timm/resnet18.a1_in1k")
    head = next(layer for layer in full.modules() if isinstance(layer, torch.nn.Linear))
    head.weight.data, head.bias.data = head.weight.data[IMAGENETTE], head.bias.data[IMAGENETTE]
    mean, std = full.mean.flatten().tolist(), full.std.flatten().tolist()
    model = Classifier(full.network, (3, side, side), list(map(str, IMAGENETTE)), mean=mean, std=std).eval()
    model, data = load_pair(model, load_sample_image("china.jpg")[None])
    return model, data, budget


def clock() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return perf_counter()


def art_seconds(model: Classifier, data: Dataset, budget: tuple[int, int]) -> float:
    peer = PyTorchClassifier(
        load_model(model), torch.nn.CrossEntropyLoss(), model.input_shape, len(model.class_names), clip_values=(0, 1)
    )
    images = data.tensor().numpy()
    peer.class_gradient(images[:1], label=0)
    start = clock()
    for image in images:
        clever_u(peer, image, budget[0], math.prod(budget) // 10, 5, 2, verbose=False)
    return (clock() - start) / len(data)


def our_seconds(model: Classifier, data: Dataset, budget: tuple[int, int], target: str) -> float:
    """One input a call, as for ART, with set-up, fit and bootstrap."""
    config = RobustnessConfig(batches=budget[0], batch_size=budget[1], target=target, proof="never")
    runs = (assess_robustness(model, data.take(slice(row, row + 1)), config) for row in range(len(data)))
    return sum(result.seconds["clever"] for result in runs) / len(data)


def share_of_passes(model: Classifier, data: Dataset, budget: tuple[int, int]) -> float:
    """The part of CLEVER's time, for all targets, that is spent inside the model's forward and backward passes."""
    inside = 0.0
    sampling = False

    def timed(function: Callable) -> Callable:
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal inside
            start = clock()
            value = function(*arguments, **keywords)
            inside += (clock() - start) * sampling
            return value

        return call

    def norms(*arguments: Any) -> torch.Tensor:
        nonlocal sampling
        sampling = True
        values = plain_norms(*arguments)
        sampling = False
        return values

    plain_norms = GradientNorms.norms
    with (
        patch.object(GradientNorms, "norms", norms),
        patch.object(Classifier, "forward", timed(Classifier.forward)),
        patch.object(torch.autograd, "grad", timed(torch.autograd.grad)),
    ):
        config = RobustnessConfig(batches=budget[0], batch_size=budget[1], target="all", proof="never")
        result = assess_robustness(model, data, config)
    return inside / result.seconds["clever"]


def main() -> None:
    cases: dict[str, Callable[[], Case]] = {
        "MLP": lambda: fashion("mlp", arguments.inputs),
        "CNN": lambda: fashion("cnn", arguments.inputs),
        "ResNet-18": lambda: resnet(arguments.side, (arguments.resnet_batches, 32)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(cases), default=list(cases))
    parser.add_argument("--inputs", type=int, default=3, help="For the MLP and the CNN.")
    parser.add_argument("--side", type=int, default=224, help="The ResNet's image size.")
    parser.add_argument("--resnet-batches", type=int, default=10)
    arguments = parser.parse_args()

    rows: list[dict[str, Any]] = []
    for name in arguments.models:
        model, data, budget = cases[name]()
        our_seconds(model, data.take(slice(1)), (4, 4), "top2")
        repeats = range(1 if name == "ResNet-18" else 3)
        every, any_ = (median(our_seconds(model, data, budget, aim) for _ in repeats) for aim in ("all", "untargeted"))
        share, peer = share_of_passes(model, data, budget), art_seconds(model, data, budget)
        rows.append(
            {
                "Model": name,
                "Samples a target": math.prod(budget),
                "ART (s)": peer,
                "All targets (s)": every,
                "Untargeted (s)": any_,
                "All targets, × ART": round(peer / every, 1),
                "Untargeted, × ART": round(peer / any_, 1),
                "Bare passes": f"{share:.0%}",
            }
        )
    ratios = {name: round(geometric_mean(row[name] for row in rows), 1) for name in rows[0] if "×" in name}
    print(f"On {device_name(choose_device())}, {torch.get_num_threads()} threads. Seconds are for one input.\n")
    print_table([*rows, {"Model": "Geometric mean", **ratios}])


if __name__ == "__main__":
    main()
