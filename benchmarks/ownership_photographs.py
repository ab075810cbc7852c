"""Copies of fine-tuned photo models, and independent models, each tested alone at alpha = 0.01."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.ownership_photo_labs import PhotoLab
from benchmarks.tables import print_table
from core import ForecastConfig, OwnershipConfig, SplitConfig, forecast_ownership, infer_ownership, split_data
from core.base.progress import SILENT
from core.data.dataset import Dataset
from core.ownership.calibrated import Calibration
from core.ownership.config import PHOTO_BUDGET
from core.ownership.pool import pool_sets
from core.ownership.preparation import prepare
from core.ownership.result import UNSEALED
from core.ownership.suspects import Suspect
from core.runs.spread import LOCAL

CONFIG = OwnershipConfig(budget=PHOTO_BUDGET)
"""What a model file gets by default."""
RIVALS, SEALED_SPLITS = 25, 50
Rows = list[dict]


def _calibration(lab: PhotoLab) -> Calibration:
    pool = pool_sets(lab.private, lab.public, CONFIG)
    calibration = prepare(pool, [], UNSEALED, CONFIG, SILENT, LOCAL, with_stand_ins=False).calibration
    assert calibration is not None
    return calibration


def copies(labs: list[PhotoLab]) -> Rows:
    found, agreements, chances, accuracies = defaultdict(list), defaultdict(list), defaultdict(list), []
    for lab in labs:
        calibration, answers = _calibration(lab), lab.answers()
        victims = answers["victim"].argmax(1)
        accuracies.append([(victims == lab.pool.y)[side].mean() for side in (lab.is_private, ~lab.is_private)])
        terms = ForecastConfig(budget=CONFIG.budget, thief_examples=len(lab.other))
        for prospect in forecast_ownership(lab.suspect(answers["victim"]), lab.private, lab.public, terms).prospects:
            chances[prospect.name].append(prospect.chance)
        for name, logits in answers.items():
            found[name].append(calibration.examine(Suspect(name, lab.pool.class_names, function=lab.suspect(logits))))
            agreements[name].append((logits.argmax(1) == victims)[~lab.is_private].mean())
    print("The victims are right on {:.1%} of private and {:.1%} of public images.\n".format(*np.mean(accuracies, 0)))
    return [
        {
            "Model": name,
            "Caught": f"{sum(evidence.p_value < CONFIG.alpha for evidence in seen)}/{len(seen)}",
            "Forecast": "" if name == "victim" else f"{np.mean(chances['extracted-' + name.split(',')[0]]):.0%}",
            "z": ", ".join(f"{evidence.strength(CONFIG.alpha):.1f}" for evidence in seen),
            "Agrees with the victim": f"{np.mean(agreements[name]):.0%}",
        }
        for name, seen in found.items()
    ]


def pretrained_rivals(lab: PhotoLab) -> Iterator[str]:
    """Each on a random split of its own, so that the verdicts do not share their luck."""
    calibration, generator = _calibration(lab), np.random.default_rng(0)
    for name, logits in lab.rivals(RIVALS).items():
        pool = replace(calibration.pool, is_private=generator.permutation(calibration.pool.is_private))
        suspect = Suspect(name, lab.pool.class_names, function=lab.suspect(logits))
        yield "used" if replace(calibration, pool=pool).examine(suspect).p_value < CONFIG.alpha else "inconclusive"


def sealed_rivals() -> Iterator[str]:
    """Forests and nearest neighbours on scikit-learn's digits, each through the whole test on a new sealed split."""
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    pool, other = Dataset(x[order[:1000]].astype(np.float32), y[order[:1000]]), order[1000:]
    for seed in range(SEALED_SPLITS):
        chosen = np.random.default_rng(seed).permutation(other)[:400]
        model = ExtraTreesClassifier(30, random_state=seed) if seed % 2 else KNeighborsClassifier(5)
        private, public, seal, _ = split_data(pool, SplitConfig(seed=seed))
        result = infer_ownership(model.fit(x[chosen], y[chosen]).predict_proba, private, public, seal=seal)
        yield result.suspects[0].verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["flowers", "neu_steel", "digits"])
    parser.add_argument("--data", type=Path, required=True, help="The folder of photos/flowers and photos/neu_steel.")
    parser.add_argument("--cache", type=Path, required=True, help="A folder in which to keep the models' answers.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables:
        print(f"### {name}\n")
        if name == "digits":
            verdicts = Counter(sealed_rivals())
        else:
            folder = arguments.data / "photos" / name
            labs = [PhotoLab(folder, 0, seed, arguments.cache) for seed in range(arguments.seeds)]
            print_table(copies(labs))
            verdicts = Counter(pretrained_rivals(labs[0]))
        print_table(
            [{"Independent models": name} | {one: verdicts[one] for one in ("used", "inconclusive", "withheld")}]
        )


if __name__ == "__main__":
    main()
