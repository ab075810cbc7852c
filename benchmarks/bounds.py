"""Proved radii beside auto_LiRPA's CROWN: their size and their time, on the samples and on other people's models.

Both run on one thread, and are timed by the process's CPU time. The peer's time is that of eight bisection steps,
from a bracket around our radius, and its radius is the upper end of what is left. Both choices favour the peer.
"""

import argparse
import copy
import math
import sys
import time
import warnings
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from benchmarks.attack_models import load_case
from benchmarks.models import FOREIGN
from benchmarks.tables import print_table
from core.base.norms import NORM_NAMES, NORMS, Norm
from core.bounds.api import Prover
from core.models.adapters import AnyBatch
from core.models.classifier import Classifier

MODELS = ("mlp", "cnn", "cnn-adversarial", "cnn-bounded-relu", *(name for name in FOREIGN if "checkpoint" not in name))
"""The checkpoint that is left out has the weights of the OVAL network's ONNX file."""
SLOW = ("cnn-bounded-relu", "cifar10_resnet20_akamaster.th")
"""These take a minute or more an input, so they run only when they are named."""
STEPS = 8


class Peer:
    """auto_LiRPA's CROWN with its default settings."""

    def __init__(self, model: Classifier, x: Tensor) -> None:
        from auto_LiRPA import BoundedModule

        self.classes = len(model.class_names)
        # It cannot trace vmap, and a final log-softmax would only loosen its bounds.
        with (
            patch.object(AnyBatch, "forward", lambda self, x: self.inner(x)),
            patch.object(Tensor, "log_softmax", lambda self, dim: self),
        ):
            self.bounded = BoundedModule(copy.deepcopy(model), x, device="cpu")

    @torch.no_grad()
    def holds(self, x: Tensor, own: int, norm: Norm, eps: float) -> bool:
        from auto_LiRPA import BoundedTensor, PerturbationLpNorm

        # It takes the range of the pixels into account in L∞ only.
        box = {"x_L": (x - eps).clamp(0, 1), "x_U": (x + eps).clamp(0, 1)} if norm == "inf" else {}
        ball = BoundedTensor(x, PerturbationLpNorm(norm=float(norm), eps=eps, **box))
        unit = torch.eye(self.classes)
        leads = (unit[own] - unit)[torch.arange(self.classes) != own]
        lower, _ = self.bounded.compute_bounds((ball,), C=leads[None], method="CROWN", bound_upper=False)
        return bool((lower > 0).all())

    def radius(self, x: Tensor, own: int, norm: Norm, near: float) -> tuple[float, float]:
        """The smallest radius that it failed to prove, and the seconds of the bisection that found it."""
        bottom, top = near / 3, near * 1.25
        low, high, start = bottom, top, time.process_time()
        for _ in range(STEPS):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self.holds(x, own, norm, middle) else (low, middle)
        seconds = time.process_time() - start
        if low == bottom or high == top:
            return self.radius(x, own, norm, near / 3 if low == bottom else near * 3)
        return high, seconds


def compare(name: str, model: Classifier, images: Tensor, norm: Norm) -> dict[str, Any]:
    prover, peer, classes = Prover(model), Peer(model, images[:1]), model.logits(images).argmax(1)
    # Each side's first call pays for its set-up.
    peer.holds(images[:1], int(classes[0]), norm, 1e-6)
    prover.holds(images[:1], classes[:1], norm, 1e-6)
    start = time.process_time()
    ours = prover.radii(images, classes, norm).tolist()
    seconds = (time.process_time() - start) / len(images)
    found = [peer.radius(x[None], int(own), norm, near) for x, own, near in zip(images, classes, ours, strict=True)]
    ratios = [radius / theirs for radius, (theirs, _) in zip(ours, found, strict=True)]
    peer_seconds = fmean(taken for _, taken in found)
    return {
        "Model": name,
        "Norm": NORM_NAMES[norm],
        "Inputs": len(images),
        "Median radius": median(ours),
        "× CROWN, median": round(median(ratios), 2),
        "× CROWN, least": round(min(ratios), 2),
        "Ours (s)": round(seconds, 3),
        "CROWN (s)": round(peer_seconds, 3),
        "× as fast": round(peer_seconds / seconds, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds foreign_models/, mnist.npz and cifar10.npz.")
    parser.add_argument("--peer", type=Path, required=True, help="A checkout of auto_LiRPA.")
    parser.add_argument("--models", nargs="+", choices=MODELS)
    parser.add_argument("--norms", nargs="+", choices=NORMS, default=["inf"])
    parser.add_argument("--inputs", type=int, default=5)
    parser.add_argument("--skip", type=int, default=100, help="Test images to pass over. The first 15 were tuned on.")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.peer))
    torch.set_num_threads(1)
    rows = []
    for name in arguments.models or [name for name in MODELS if name not in SLOW]:
        known_as = name if name in FOREIGN else f"sample:{name}"
        model, images, _ = load_case(known_as, arguments.data, arguments.skip + arguments.inputs)
        for norm in arguments.norms:
            # Behind a mean and deviation, the peer's L1 and L2 ranges came out with no width, which proves nothing.
            if norm != "inf" and model.preprocessing.normalises:
                continue
            with warnings.catch_warnings(action="ignore"):
                rows.append(compare(name, model, images[arguments.skip :], norm))
            print(*rows[-1].values(), file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    main()
