"""How often each method catches a theft, and how often it accuses the innocent, at alpha = 0.01."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from benchmarks.ownership_labs import SEEDS, THIEFS, Lab, source
from benchmarks.tables import print_table
from core.base.progress import SILENT
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.ownership.api import infer_ownership
from core.ownership.config import METHOD_NAMES, ForecastConfig, OwnershipConfig
from core.ownership.forecast import forecast_ownership
from core.ownership.paper import PaperTest
from core.ownership.pool import pool_sets
from core.ownership.preparation import first_checks, prepare
from core.ownership.result import UNSEALED
from core.ownership.suspects import Suspect
from core.ownership.thefts import THEFTS
from core.runs.spread import LOCAL

ALPHA = OwnershipConfig().alpha
Rows = list[dict]


def thefts(labs: Iterator[Lab], m: int) -> Rows:
    """Seeds on which each model is called "used". The eight are tested together, so p-values are corrected."""
    used: Counter[tuple[str, str]] = Counter()
    queries: dict[str, list[int]] = {}
    chances: dict[str, list[list[float]]] = {}
    accuracies, agreements = [], []
    configs = {
        "": OwnershipConfig(compare=bool(m), walk_samples=m or 300),
        ", labels only": OwnershipConfig(labels_only=True),
        ", 1,000 queries": OwnershipConfig(budget=1000),
        ", 1,000 labels": OwnershipConfig(budget=1000, labels_only=True),
    }
    for lab in labs:
        models = lab.models()
        victim = models.pop("victim")
        accuracies.append([_accuracy(victim, data) for data in (lab.private, lab.public)])
        agreements.append(_agreements(models, victim, lab.public))
        for title, config in configs.items():
            result = infer_ownership(models, lab.private, lab.public, config, victim=victim, seal=lab.seal)
            for suspect in result.suspects:
                for method, evidence in suspect.evidence.items():
                    name = METHOD_NAMES[method] + title
                    used[name, suspect.name if suspect.name in THEFTS else "independent"] += evidence.p_value < ALPHA
                    queries.setdefault(name, []).append(evidence.queries)
            if config.budget is None:
                # As in the theft lab: the level to which Holm's correction holds the last theft.
                terms = ForecastConfig(alpha=ALPHA / 3, labels_only=config.labels_only, thief_examples=THIEFS)
                forecast = forecast_ownership(victim, lab.private, lab.public, terms, seal=lab.seal)
                chances.setdefault(f"Forecast{title}", []).append([one.chance for one in forecast.prospects])
    print("The victims are right on {:.1%} of private and {:.1%} of public images.\n".format(*np.mean(accuracies, 0)))
    seeds = len(accuracies)
    shares = {name: np.mean(found, 0) for name, found in chances.items()}
    shares["Agrees with the victim"] = np.mean(agreements, 0)
    return [
        {"Method": name}
        | {theft: f"{used[name, theft]}/{seeds}" for theft in THEFTS}
        | {"independent": f"{used[name, 'independent']}/{2 * seeds}", "Queries": f"{np.mean(spent):,.0f}"}
        for name, spent in sorted(queries.items(), key=lambda item: not item[0].startswith("Calibrated"))
    ] + [
        {"Method": name} | {kind: f"{share:.0%}" for kind, share in zip([*THEFTS, "independent"], row, strict=False)}
        for name, row in shares.items()
    ]


def _agreements(models: dict[str, Classifier], victim: Classifier, data: Dataset) -> list[float]:
    """How good a copy each theft is, and an independent model for comparison."""
    answers = replace(data, y=victim.logits(data.tensor()).argmax(1).numpy())
    return [_accuracy(models[name], answers) for name in (*THEFTS, "independent-1")]


def _accuracy(model: Classifier, data: Dataset) -> float:
    return float(np.mean(model.logits(data.tensor()).argmax(1).numpy() == data.y))


def _blurred(lab: Lab, sigma: float) -> Dataset:
    return replace(lab.public, x=ndimage.gaussian_filter(lab.public.x * 1.0, sigma, axes=(2, 3)).round().astype("u1"))


def _noisier(lab: Lab) -> Dataset:
    noise = np.random.default_rng(lab.seed).normal(0, 8, lab.public.x.shape)
    return replace(lab.public, x=(lab.public.x + noise).clip(0, 255).round().astype("u1"))


def _rebalanced(lab: Lab) -> Dataset:
    """Only half of each easy class is kept: trousers, sandals, sneakers, bags and boots."""
    easy = np.isin(np.array(lab.public.y), (1, 5, 7, 8, 9))
    return lab.public.take(~easy | (np.random.default_rng(lab.seed).random(len(easy)) < 0.5))


def _mislabelled(lab: Lab, share: float, *, plausibly: bool = False) -> Dataset:
    """A plausible wrong label is the victim's best other guess, which is far harder to notice."""
    y, generator = np.array(lab.public.y), np.random.default_rng(lab.seed)
    wrong = (y + generator.integers(1, 10, len(y))) % 10
    if plausibly:
        logits = lab.models()["victim"].logits(lab.public.tensor())
        wrong = logits.scatter(1, torch.tensor(y)[:, None], -torch.inf).argmax(1).numpy()
    return replace(lab.public, y=np.where(generator.permutation(len(y)) < share * len(y), wrong, y))


SHIFTS: dict[str, Callable[[Lab], Dataset]] = {
    "Honest": lambda lab: lab.public,
    "Blurred (σ = 0.5 pixels)": lambda lab: _blurred(lab, 0.5),
    "Noisier (σ = 8/255)": _noisier,
    "Differently balanced": _rebalanced,
    "3% mislabelled": lambda lab: _mislabelled(lab, 0.03),
    "3% plausibly mislabelled": lambda lab: _mislabelled(lab, 0.03, plausibly=True),
    "1% mislabelled": lambda lab: _mislabelled(lab, 0.01),
}


def innocents(labs: Iterator[Lab], m: int) -> Rows:
    """Independent models accused, each tested alone. In brackets: with the checks of fairness ignored."""
    accused: Counter[tuple[str, str, bool]] = Counter()
    withheld: Counter[str] = Counter()
    for lab in labs:
        rivals = list(lab.rivals().values())
        for shift, spoil in SHIFTS.items():
            fair, p_values = _unchecked_p_values(lab, spoil(lab), rivals, m)
            withheld[shift] += len(rivals) * (not fair)
            for method, values in p_values.items():
                accused[shift, method, fair] += sum(value < ALPHA for value in values)
    return [
        {"Public set": shift, "Withheld": withheld[shift]}
        | {
            method: f"{accused[shift, method, True]} ({accused[shift, method, True] + accused[shift, method, False]})"
            for method in ("Calibrated test", "Labels only")
        }
        | {method: accused[shift, method, True] for method in ("Blind Walk", "MinGD") if m}
        for shift in SHIFTS
    ]


def _unchecked_p_values(
    lab: Lab, public: Dataset, rivals: list[Classifier], m: int
) -> tuple[bool, dict[str, list[float]]]:
    """Whether the checks pass, and each method's p-values. The calibrated test runs even if they fail."""
    config = OwnershipConfig()
    pool = pool_sets(lab.private, public, config)
    ground = prepare(pool, [], UNSEALED, config, SILENT, LOCAL)
    assert ground.calibration is not None
    victim, *suspects = (Suspect("", model.class_names, model) for model in (lab.models()["victim"], *rivals))
    labels_only = replace(ground.calibration, config=OwnershipConfig(labels_only=True))
    p_values = {
        "Calibrated test": [ground.calibration.examine(suspect).p_value for suspect in suspects],
        "Labels only": [labels_only.examine(suspect).p_value for suspect in suspects],
    }
    fair = all(check.passed for check in first_checks(pool, UNSEALED) + ground.checks)
    for method in ("blind-walk", "mingd") if fair and m else ():
        test = PaperTest(method, pool, victim, OwnershipConfig(walk_samples=m), SILENT)
        p_values[METHOD_NAMES[method]] = [test.examine(suspect, SILENT).p_value for suspect in suspects]
    return fair, p_values


def main() -> None:
    tables: dict[str, Callable[[], Rows]] = {
        "fashion-mnist": lambda: thefts(labs("fashion-mnist"), arguments.m),
        "regularised": lambda: thefts(labs("fashion-mnist", regularised=True), arguments.m),
        "mnist": lambda: thefts(labs("mnist"), arguments.m),
        "cifar10": lambda: thefts(labs("cifar10"), arguments.m),
        "innocents": lambda: innocents(labs("fashion-mnist"), arguments.m),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=f"Some of: {', '.join(tables)}.")
    parser.add_argument("--data", type=Path, default=Path(), help="The folder of mnist.npz and cifar10.npz.")
    parser.add_argument("--cache", type=Path, help="A folder in which to keep the trained models for next time.")
    parser.add_argument("-m", type=int, default=100, help="Examples a side for the paper's methods. 0 skips them.")
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:

        def labs(name: str, regularised: bool = False) -> Iterator[Lab]:
            folder = arguments.cache or Path(scratch)
            return (Lab(source(name, arguments.data), seed, folder, regularised) for seed in SEEDS[: arguments.seeds])

        for name in arguments.tables:
            print(f"### {name}\n")
            print_table(tables[name]())


if __name__ == "__main__":
    main()
