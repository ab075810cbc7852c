"""Blind Walk's search against the paper's step-by-step walk, on the same rays."""

import argparse
import tempfile
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.ownership_labs import Lab, source
from benchmarks.tables import print_table
from core.base.seeds import make_generator
from core.ownership.blind_walk import MOST_STEPS, Labeller, directions, fitted_step, steps_to_boundary
from core.ownership.suspects import Suspect

BOUNDS = (0.0, 1.0)


def step_by_step(label: Labeller, x: Tensor, y: Tensor, rays: Tensor, bounds: tuple[float, float]) -> Tensor:
    """What `steps_to_boundary` computes, with a query at every step. A ray stops once it has crossed."""
    steps = torch.zeros(rays.shape[:2], dtype=torch.long)
    walking = (label(x) == y)[:, None].expand_as(steps).clone()
    for step in range(1, MOST_STEPS + 1):
        steps += walking
        rows, columns = walking.nonzero().T
        if len(rows):
            walking[rows, columns] = label((x[rows] + step * rays[rows, columns]).clamp(*bounds)) == y[rows]
    return steps + walking


def compare(lab: Lab, name: str) -> dict[str, object]:
    models = lab.models()
    fast, slow, victim = (Suspect(key, (), models[key]) for key in (name, name, "victim"))
    sides = [victim.examples(data.take(slice(100))) for data in (lab.private, lab.public)]
    x, y = (torch.cat(parts) for parts in zip(*sides, strict=True))
    step = fitted_step(victim.label, x[84:116], y[84:116], torch.ones(()), BOUNDS, 0)
    rays = step * directions(len(x), x.shape[1:], make_generator(0))
    found, truth = steps_to_boundary(fast.label, x, y, rays, BOUNDS), step_by_step(slow.label, x, y, rays, BOUNDS)
    walked = truth > 0
    return {
        "Data": lab.data.name,
        "Model": name,
        "Queries an image": f"{fast.queries / len(x):.0f}",
        "Step by step": f"{slow.queries / len(x):.0f}",
        "Ratio": f"{fast.queries / slow.queries:.2f}",
        "Same result": f"{(found == truth)[walked].float().mean():.2%}",
        "Rays that cross": f"{(truth[walked] <= MOST_STEPS).float().mean():.0%}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder of mnist.npz and cifar10.npz, to add those.")
    parser.add_argument("--cache", type=Path, help="A folder in which to keep the trained models for next time.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        names = ["fashion-mnist", *["mnist", "cifar10"] * bool(arguments.data)]
        labs = (Lab(source(name, arguments.data), 0, arguments.cache or Path(scratch)) for name in names)
        print_table([compare(lab, model) for lab in labs for model in ("victim", "retrained")])
