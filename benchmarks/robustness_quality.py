"""How well CLEVER's fits hold, how steady its scores are, and what it says of the defended samples."""

import argparse
from statistics import median
from typing import Any

import numpy as np

from benchmarks.tables import print_table
from core import RobustnessConfig, RobustnessResult, assess_robustness, load_pair

SAMPLES = ["mlp", "cnn", "cnn-adversarial", "cnn-distilled", "cnn-bounded-relu", "cnn-masked"]


def assess(model: str, inputs: int, **settings: Any) -> RobustnessResult:
    pair = load_pair(f"sample:{model}", "sample:fashion-mnist", part="test", limit=inputs)
    return assess_robustness(*pair, RobustnessConfig(proof="never", **settings))


def steadiness(model: str, inputs: int, seeds: int, **settings: Any) -> dict[str, Any]:
    runs = [assess(model, inputs, seed=seed, **settings).inputs for seed in range(seeds)]
    full = assess(model, inputs, target="all", **settings).inputs
    fits = [target.fit.ks_p for item in full for target in item.targets if target.fit]
    scores = np.array([[item.raw_score for item in run] for run in runs])
    distances = np.min([[item.attack_distance for item in run] for run in (*runs, full)], 0)
    same = [item.targets[0].target == whole.targets[0].target for item, whole in zip(runs[0], full, strict=True)]
    return {
        "Model": model,
        "Fits with K-S p > 0.05": f"{np.mean(np.array(fits) > 0.05):.1%} of {len(fits)}",
        "Largest ratio between seeds": round((scores.max(0) / scores.min(0)).max(), 2),
        "Raw score above the attack": f"{(scores > distances).sum()} of {scores.size}",
        "Same target as the full run": f"{sum(same)} of {inputs}",
    }


def defence(model: str, inputs: int, **settings: Any) -> dict[str, Any]:
    items = assess(model, inputs, **settings).counted
    return {
        "Model": model,
        "Inputs right": len(items),
        "Raw score": median(item.raw_score for item in items),
        "Attack distance": median(item.attack_distance for item in items),
        "Flagged as masked": sum("masked" in item.flags for item in items),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["steadiness", "defences"])
    parser.add_argument("--models", nargs="+", choices=SAMPLES)
    parser.add_argument("--inputs", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--norm", default="2")
    parser.add_argument("--preset", default="standard")
    asked = parser.parse_args()
    settings = {"norm": asked.norm, "preset": asked.preset}
    if asked.table == "steadiness":
        print_table([steadiness(model, asked.inputs, asked.seeds, **settings) for model in asked.models or SAMPLES[:2]])
    else:
        print_table([defence(model, asked.inputs, **settings) for model in asked.models or SAMPLES])


if __name__ == "__main__":
    main()
