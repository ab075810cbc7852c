"""MemAAE on inspection photographs, beside anomalib's PatchCore; and the ablation."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.anomaly_protocol import ABLATION, print_aucs
from benchmarks.tables import print_table
from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.base.cache import cache_in
from core.data.dataset import Dataset
from core.data.load import load_data
from core.data.options import DataOptions


class Split(NamedTuple):
    train: Dataset
    test: Dataset


def tiles(data: Path, seed: int, options: DataOptions) -> Split:
    """Train on the sound images of 70% of the tiles, and test on every image of the tiles not trained on."""
    images = load_data(data / "magnetic_tile", options)
    assert images.groups is not None
    sound = np.asarray(images.y == images.class_names.index("free"))
    groups = np.random.default_rng(seed).permutation(np.unique(images.groups[sound]))
    seen = np.isin(images.groups, groups[: int(0.7 * len(groups))])
    return Split(images.take(seen & sound), images.take(~seen))


def bottles(data: Path, seed: int, options: DataOptions) -> Split:
    return Split(*(load_data(data / "inspection/mvtec_bottle", options, part=part) for part in ("train", "test")))


def cells(data: Path, seed: int, options: DataOptions) -> Split:
    """Without the two uncertain grades."""
    train, test = (load_data(data / "inspection/elpv_mono", options, part=part) for part in ("train", "test"))
    assert test.y is not None
    return Split(train, test.take(np.isin(np.array(test.class_names)[test.y], ["good", "p100"])))


SETS = {"tiles": tiles, "bottles": bottles, "elpv": cells}


def is_defective(test: Dataset) -> np.ndarray:
    assert test.y is not None
    return ~np.isin(np.array(test.class_names)[test.y], ["good", "free"])


def memaae(split: Split, seed: int, **settings: Any) -> dict[str, Any]:
    """The whole run: the threshold, the explanations and the pixel AUROC too."""
    result = detect_anomalies(split.train, split.test, AnomalyConfig(seed=seed, baselines=False, **settings))
    defective = is_defective(split.test)
    flags = result.scores > result.threshold
    return {
        "auc": roc_auc_score(defective, result.scores),
        "Pixel AUROC": result.pixel_auc,
        "Caught": flags[defective].mean(),
        "False alarms": flags[~defective].mean(),
    }


@torch.no_grad()
def patchcore(split: Split, seed: int, coreset: float) -> dict[str, Any]:
    """anomalib's model with its defaults, on images of 256 × 256: Wide-ResNet-50 layers 2 and 3, nine neighbours."""
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel
    from torchvision.transforms.functional import normalize

    def batches(images: Dataset) -> Iterator[torch.Tensor]:
        for batch in images.tensor().split(8):
            yield normalize(batch.expand(-1, 3, -1, -1), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])

    torch.manual_seed(seed)
    model = PatchcoreModel(["layer2", "layer3"]).train()
    for batch in batches(split.train):
        model(batch)
    start = time.process_time()
    model.subsample_embedding(coreset)
    choosing = time.process_time() - start
    scores = torch.cat([model.eval()(batch).pred_score for batch in batches(split.test)])
    return {"auc": roc_auc_score(is_defective(split.test), scores), "choosing": choosing}


def accuracy(data: Path, names: list[str], seeds: int, variants: dict[str, dict[str, Any]]) -> None:
    rows = []
    for name in names:
        for seed in range(seeds):
            split = SETS[name](data, seed, DataOptions())
            for variant, settings in variants.items():
                rows.append({"data": name, "seed": seed, "detector": variant} | memaae(split, seed, **settings))
                print(rows[-1], flush=True)
    runs = pd.DataFrame(rows)
    print_aucs(runs)
    means = runs[runs.detector == "Default"].drop(columns=["seed", "detector"]).groupby("data", sort=False).mean()
    print_table(means.reset_index().to_dict("records"))


def beside_patchcore(data: Path, names: list[str], coreset: float) -> None:
    """Processor seconds, from the files to the scores, with no features in the cache."""
    rows = []
    for name in names:
        start = time.process_time()
        with tempfile.TemporaryDirectory() as empty, cache_in(Path(empty)):
            ours = memaae(SETS[name](data, 0, DataOptions()), 0)["auc"]
        middle = time.process_time()
        theirs = patchcore(SETS[name](data, 0, DataOptions(image_size=256)), 0, coreset)
        our_seconds, their_seconds = middle - start, time.process_time() - middle
        rows.append(
            {
                "Set": name,
                "MemAAE": ours,
                "PatchCore": theirs["auc"],
                "Our seconds": our_seconds,
                "Its seconds": their_seconds,
                "For the coreset": theirs["choosing"],
                "Ratio": their_seconds / our_seconds,
            }
        )
        print(rows[-1], flush=True)
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["accuracy", "ablation", "patchcore"])
    parser.add_argument("--data", type=Path, required=True, help="A folder with magnetic_tile/ and inspection/.")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--coreset", type=float, default=0.1, help="The share of patches that PatchCore keeps.")
    arguments = parser.parse_args()
    if arguments.table == "patchcore":
        beside_patchcore(arguments.data, arguments.sets, arguments.coreset)
    else:
        chosen = {name: settings for name, settings in ABLATION.items() if "preset" not in settings}
        chosen = {"Pixels": {"pretrained": False}} | chosen if arguments.table == "ablation" else {"Default": {}}
        accuracy(arguments.data, arguments.sets, arguments.seeds, chosen)
