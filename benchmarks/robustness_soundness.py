"""How often the best of adv-lib's attacks, at 1,000 steps each, gets inside the score or the proved radius.

The peer's distances depend only on the models and the inputs, so --cache keeps them between runs.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.attack_models import load_case
from benchmarks.attacks import peers
from benchmarks.tables import print_table
from core import Classifier, Dataset, RobustnessConfig, assess_robustness
from core.attacks.norms import lengths
from core.base.norms import NORM_NAMES, NORMS, Norm

STEPS = 1000
FIRST = 1000
"""Inputs are taken from here on, away from those that the demos and the tests use."""
MODELS = {
    "sample:mlp": 40,
    "mnist_pytorch_fc_256x2.onnx": 40,
    "mnist_pytorch_eran_sigmoid_6x200.onnx": 40,
    "mnist_matlab_cora_trades.onnx": 40,
    "cifar10_pytorch_oval_base.onnx": 40,
    "sample:cnn": 40,
    "sample:cnn-adversarial": 40,
    "cifar10_pytorch_resnet_2b.onnx": 20,
    "cifar10_resnet20_akamaster.th": 10,
}
"""How many correctly classified inputs each model gets."""
_ROUNDING = 1e-4


def correct_inputs(name: str, folder: Path) -> tuple[Classifier, Dataset]:
    model, x, y = load_case(name, folder, 10_000)
    drawn = FIRST + np.random.default_rng(0).permutation(len(x) - FIRST)[: 3 * MODELS[name]]
    kept = drawn[(model.logits(x[drawn]).argmax(1) == y[drawn]).numpy()][: MODELS[name]]
    return model, Dataset(x[kept].numpy(), y[kept].numpy())


def peer_distances(model: Classifier, data: Dataset, norm: Norm) -> np.ndarray:
    """For each input, the shortest distance at which any of the peer's attacks for this norm succeeded."""
    x, y = data.tensor(), torch.tensor(data.y)
    best = torch.full((len(x),), math.inf)
    for attack in peers(model, x, y, norm, STEPS, with_fab=False).values():
        examples = attack().detach()
        fooled = model.logits(examples).argmax(1) != y
        best = best.minimum(lengths(examples - x, norm).where(fooled, math.inf))
    return best.numpy()


def cached_distances(model: Classifier, data: Dataset, norm: Norm, path: Path) -> np.ndarray:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, peer_distances(model, data, norm))
    return np.load(path)


def compared(model: Classifier, data: Dataset, config: RobustnessConfig, peer: np.ndarray) -> dict[str, Any]:
    inputs = assess_robustness(model, data, config).inputs
    score, proved, raw, attack = (
        np.array([getattr(item, name) for item in inputs], float)
        for name in ("score", "certified", "raw_score", "attack_distance")
    )
    return {
        "Inputs": len(inputs),
        "Inside the score": int((peer < score * (1 - _ROUNDING)).sum()),
        "Inside the proof": int((peer < proved).sum()),
        "Proved": int(np.isfinite(proved).sum()),
        "Inside the raw score": int((peer < raw * (1 - _ROUNDING)).sum()),
        "No score": int(np.isnan(score).sum()),
        "Median score / median min(raw score, attack)": round(
            np.nanmedian(score) / np.median(np.minimum(raw, attack)), 2
        ),
        "Median score / peer": round(np.nanmedian(score / peer), 2),
        "Median attack / peer": round(np.median(attack / peer), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds foreign_models/, mnist.npz and cifar10.npz.")
    parser.add_argument("--cache", type=Path, required=True, help="A folder for the peer's distances.")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--norms", nargs="+", choices=NORMS, default=NORMS)
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--proof", default="auto")
    parser.add_argument("--peer-only", action="store_true", help="Only fill the cache.")
    asked = parser.parse_args()
    rows = []
    for name in asked.models:
        model, data = correct_inputs(name, asked.data)
        for norm in asked.norms:
            peer = cached_distances(model, data, norm, asked.cache / f"{model.name}-{norm}.npy")
            if not asked.peer_only:
                figures = compared(
                    model, data, RobustnessConfig(norm=norm, preset=asked.preset, proof=asked.proof), peer
                )
                rows.append({"Model": model.name, "Norm": NORM_NAMES[norm], **figures})
            print(f"{model.name} in {NORM_NAMES[norm]} is done.", file=sys.stderr)
    if rows:
        totals = {name: sum(row[name] for row in rows) for name, value in rows[0].items() if isinstance(value, int)}
        print_table([*rows, {"Model": "All", **totals}])


if __name__ == "__main__":
    main()
