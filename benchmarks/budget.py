"""Accuracy at a budget, beside AutoAttack's standard version: what is left unbroken, and the time taken."""

import argparse
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import cast

from pyautoattack import AutoAttack
from torch import Tensor

from benchmarks.attack_models import MASKS, load_case
from benchmarks.models import timed
from benchmarks.tables import print_row
from core import Classifier
from core.attacks.budget import attack_within
from core.attacks.goal import Goal
from core.attacks.norms import lengths
from core.base.norms import Norm
from core.robustness.streamline import streamlined

CASES = [
    "trades,inf,0.15",
    "trades,2,1.5",
    "fc_256x2,inf,0.03",
    "oval_base,2,0.5",
    "sample:cnn-adversarial,inf,0.1",
    "sample:cnn-distilled,2,0.5",
    "sample:cnn-bounded-relu,inf,0.05",
    "sample:cnn-masked,inf,0.03",
    "sample:mlp+jpeg,inf,0.04",
    "sample:mlp+3-bit,2,0.5",
    "sample:mlp+detach,2,0.5",
    "sample:mlp+scaled,inf,0.04",
    "sample:mlp+saturated,inf,0.04",
]
HEADINGS = ["Model", "Budget", "Clean", "AutoAttack", "Ours", "AutoAttack (s)", "Ours (s)", "× AutoAttack"]


def ours(model: Classifier, x: Tensor, y: Tensor, norm: Norm, eps: float) -> Tensor:
    """As an assessment calls it, with the copy of the model that it makes."""
    return attack_within(Goal(streamlined(model, x[:1]), x, y, norm), eps).examples


def autoattack(model: Classifier, x: Tensor, y: Tensor, norm: Norm, eps: float) -> Tensor:
    return AutoAttack(model, norm=f"L{norm}", eps=eps, seed=0).run_standard_evaluation(x, y)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds foreign_models/, mnist.npz and cifar10.npz.")
    parser.add_argument("--cases", nargs="+", default=CASES, help=f"MODEL[+MASK],NORM,EPS. Masks: {', '.join(MASKS)}.")
    parser.add_argument("--inputs", type=int, default=100)
    parser.add_argument("--skip", type=int, default=200, help="The search was tuned on images before this one.")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    print_row(HEADINGS, heading=True)
    ratios = []
    for case in asked.cases:
        name, norm, eps = case.split(",")
        model, x, y = load_case(name, asked.data, asked.skip + asked.inputs)
        x, y = x[asked.skip :], y[asked.skip :]
        peer, peer_seconds = timed(partial(autoattack, model, x, y, cast(Norm, norm), float(eps)))
        own, seconds = timed(partial(ours, model, x, y, cast(Norm, norm), float(eps)))
        assert lengths(own - x, cast(Norm, norm)).max() <= float(eps) * (1 + 1e-4), "an example is beyond the budget"
        accuracies = [f"{(model.logits(points).argmax(1) == y).float().mean():.1%}" for points in (x, peer, own)]
        ratios.append(peer_seconds / seconds)
        print_row([name, f"L{norm} {eps}", *accuracies, peer_seconds, seconds, ratios[-1]])
    print_row(["Geometric mean", *[""] * 6, geometric_mean(ratios)])


if __name__ == "__main__":
    main()
