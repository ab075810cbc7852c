"""Other people's models: accuracy, load time and CLEVER score, and the speed of a converted ONNX graph."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import timm
import torch
from torch import Tensor, nn

from core.data.load import load_data
from core.models.card import model_card
from core.models.load import load_model
from core.models.onnx.export import export_onnx
from core.models.options import ModelOptions
from core.models.pairing import load_pair
from core.robustness.api import assess_robustness
from core.robustness.config import RobustnessConfig

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_OVAL = {"mean": _IMAGENET_MEAN, "std": (0.225,)}
FOREIGN: dict[str, tuple[float, str | None, dict[str, Any]]] = {
    "mnist_cntk_zoo_mnist8.onnx": (98.90, None, {}),
    "mnist_matlab_cora_point.onnx": (98.17, None, {"transpose": True}),
    "mnist_matlab_cora_trades.onnx": (98.85, None, {"transpose": True}),
    "mnist_pytorch_fc_256x2.onnx": (98.08, None, {}),
    "mnist_pytorch_eran_sigmoid_6x200.onnx": (97.66, None, {}),
    "mnist_pytorch_convnet_avgpool.onnx": (97.95, None, {}),
    "cifar10_tf2onnx_marabou_small.onnx": (62.38, None, {}),
    "cifar10_pytorch_resnet_2b.onnx": (
        68.88,
        None,
        {"mean": (0.4914, 0.4822, 0.4465), "std": (0.2471, 0.2435, 0.2616)},
    ),
    "cifar10_pytorch_oval_base.onnx": (58.56, None, _OVAL),
    "cifar10_oval_base_checkpoint.pth": (58.56, "oval_base", _OVAL),
    "cifar10_resnet20_akamaster.th": (91.90, "ResNet20", {"mean": _IMAGENET_MEAN, "std": (0.229, 0.224, 0.225)}),
    "mnist_lenet_state_dict.pth": (97.61, "LeNet", {}),
}
"""File -> its reference accuracy, the architecture that it needs, and its authors' preprocessing."""
CONVERTED = ("resnet18", "mobilenetv3_small_100", "efficientnet_b0", "vit_tiny_patch16_224")


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def foreign_models(folder: Path, inputs: int) -> None:
    print("| File | Reference, % | Preprocessing given, % | Found, % | Load, s | Load and check, s | CLEVER | Attack |")
    print("|---|" + "---:|" * 7)
    # The first load pays for imports, which the command line's timing shows.
    load_model(folder / "foreign_models" / next(iter(FOREIGN)))
    for name, (reference, network, preprocessing) in FOREIGN.items():
        path, images = folder / "foreign_models" / name, folder / f"{name.partition('_')[0]}.npz"
        arch = network and f"{Path(__file__).with_name('foreign_architectures.py')}:{network}"
        bare = ModelOptions(arch=arch, trust=bool(arch))
        shape = load_data(images, part="test", limit=1).shape
        given, load = timed(partial(load_model, path, bare.model_copy(update=preprocessing), data_shape=shape))
        (found, data), check = timed(partial(load_pair, path, images, bare, part="test"))
        accuracies = " | ".join(f"{100 * (model_card(model, data).accuracy or 0):.2f}" for model in (given, found))
        result = assess_robustness(given, data.limited(inputs), RobustnessConfig(preset="quick"))
        right = [item for item in result.inputs if item.counts and item.score is not None]
        scores = (
            f"{median(item.score or 0 for item in right):.3f} | {median(item.attack_distance for item in right):.3f}"
        )
        print(f"| {name} | {reference:.2f} | {accuracies} | {load:.2f} | {check:.2f} | {scores} |")


def _gradient_seconds(network: nn.Module, x: Tensor) -> float:
    network.requires_grad_(False).to(memory_format=torch.channels_last)
    x = x.contiguous(memory_format=torch.channels_last).requires_grad_()
    return min(timed(lambda: torch.autograd.grad(network(x)[:, 0].sum(), x))[1] for _ in range(5))


def converted_speed() -> None:
    print("| Network | PyTorch module, ms | Its ONNX export, ms | Load, s |\n|---|---:|---:|---:|")
    x = torch.rand(8, 3, 224, 224)
    for name in CONVERTED:
        network = timm.create_model(name).eval()
        with tempfile.TemporaryDirectory() as scratch:
            export_onnx(network, Path(scratch, "model.onnx"), x.shape[1:])
            converted, load = timed(partial(load_model, scratch))
        native, ours = (1000 * _gradient_seconds(model, x) for model in (network, converted))
        print(f"| {name} | {native:.0f} | {ours:.0f} | {load:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds foreign_models/, mnist.npz and cifar10.npz.")
    parser.add_argument("--inputs", type=int, default=10, help="How many test images get a CLEVER score.")
    arguments = parser.parse_args()
    foreign_models(arguments.data, arguments.inputs)
    print()
    converted_speed()
