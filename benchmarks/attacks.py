"""The smallest example found, beside the best of adv-lib's attacks at 300 steps: median distance and time."""

import argparse
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import torch
from torch import Tensor

from benchmarks.attack_models import load_case
from benchmarks.models import timed
from benchmarks.tables import print_row
from core import Classifier
from core.attacks.goal import Goal
from core.attacks.norms import lengths
from core.attacks.smallest import smallest_example
from core.base.norms import NORMS, Norm
from core.robustness.streamline import streamlined

MODELS = [
    "sample:mlp",
    "sample:cnn-bounded-relu",
    "fc_256x2",
    "cora_point",
    "trades",
    "sigmoid",
    "oval_base",
]
HEADINGS = [
    "Model",
    "Norm",
    "Best peer",
    "Its median",
    "Ours",
    "Ratio",
    "Over 10% longer",
    "Peer (s)",
    "Ours (s)",
    "× peer",
]


def peers(model: Classifier, x: Tensor, y: Tensor, norm: Norm, steps: int, with_fab: bool) -> dict[str, Callable]:
    """With adv-lib's defaults, but for the first steps that the papers give by norm, and DDN not held to 256 levels."""
    # adv-lib imports a plotting server that no attack needs.
    sys.modules.setdefault("visdom", MagicMock())
    from adv_lib.attacks import alma, ddn, fab, fmn, pdpgd

    p = float(norm)
    attacks = {
        "FMN": partial(fmn, model, x, y, p, steps=steps, α_init=10 if norm == "inf" else 1),
        "PDPGD": partial(pdpgd, model, x, y, p, num_steps=steps),
    }
    if norm != "inf":
        first = 0.5 if norm == "1" else 0.1
        attacks["ALMA"] = partial(alma, model, x, y, num_steps=steps, distance=f"l{norm}", init_lr_distance=first)
    if norm == "2":
        attacks["DDN"] = partial(ddn, model, x, y, steps=steps, levels=None)
    if with_fab:
        attacks["FAB"] = partial(fab, model, x, y, p, n_iter=steps)
    return dict(attacks)


def ours(model: Classifier, x: Tensor, norm: Norm) -> Tensor:
    """As an assessment calls it, with its copy of the model, but with no ranking of rivals from CLEVER."""
    fast = streamlined(model, x[:1])
    logits = fast.logits(x)
    goal = Goal(fast, x, logits.argmax(1), norm)
    return smallest_example(goal, goal.likeliest_rivals(logits, 1), x, logits, 8 / 255).best.examples


def compare(model: Classifier, x: Tensor, norm: Norm, steps: int, with_fab: bool) -> list:
    y = model.logits(x).argmax(1)

    def measure(attack: Callable[[], Tensor]) -> tuple[Tensor, float]:
        examples, seconds = timed(attack)
        fooled = model.logits(examples).argmax(1) != y
        return lengths(examples.detach() - x, norm).where(fooled, torch.finfo().max), seconds

    results = {name: measure(attack) for name, attack in peers(model, x, y, norm, steps, with_fab).items()}
    best = min(results, key=lambda name: float(results[name][0].quantile(0.5)))
    (peer, peer_seconds), (own, seconds) = results[best], measure(partial(ours, model, x, norm))
    theirs, median = float(peer.quantile(0.5)), float(own.quantile(0.5))
    shortest = torch.stack([distances for distances, _ in results.values()]).amin(0)
    longer = f"{int((own > 1.1 * shortest).sum())} of {len(x)}"
    return [best, theirs, median, f"{median / theirs:.3f}", longer, peer_seconds, seconds, peer_seconds / seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds foreign_models/, mnist.npz and cifar10.npz.")
    parser.add_argument("--models", nargs="+", default=MODELS, help="Samples, or parts of foreign files' names.")
    parser.add_argument("--norms", nargs="+", choices=NORMS, default=NORMS)
    parser.add_argument("--inputs", type=int, default=32)
    parser.add_argument("--skip", type=int, default=100, help="The search was tuned on images before this one.")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--without-fab", action="store_true", help="FAB takes most of the time.")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    print_row(HEADINGS, heading=True)
    for name in asked.models:
        model, images, _ = load_case(name, asked.data, asked.skip + asked.inputs)
        x = images[asked.skip :]
        # The first passes pay for set-up, which neither side should be charged.
        ours(model, x[:2], "2")
        for norm in asked.norms:
            print_row([name, f"L{norm}", *compare(model, x, norm, asked.steps, not asked.without_fab)])


if __name__ == "__main__":
    main()
