"""Photographs on timm's ResNet-18, over 1,000 classes at the quick preset, beside another checkout of netassay.

Each checkout runs in a process of its own. The seconds are those of `assess_robustness`, with the model loaded.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.tables import print_table

_CHILD = """
import json, sys, time
import core
folder, settings, *positions = sys.argv[1:]
model, data = core.load_pair("timm/resnet18.a1_in1k", folder)
config = core.RobustnessConfig(preset="quick", **json.loads(settings))
for position in map(int, positions):
    start = time.perf_counter()
    (item,) = core.assess_robustness(model, data.take(slice(position, position + 1)), config).inputs
    print(json.dumps([time.perf_counter() - start, item.targets[0].target, item.raw_score]))
"""


def measure(checkout: Path, folder: Path, positions: list[int], **settings: Any) -> list[tuple[float, int, float]]:
    """The seconds, the deciding target and the raw score, for each photograph."""
    words = [sys.executable, "-c", _CHILD, str(folder.resolve()), json.dumps(settings), *map(str, positions)]
    printed = subprocess.check_output(words, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout.resolve())})
    return [json.loads(line) for line in printed.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="A folder of at least 100 ImageNet photographs.")
    parser.add_argument("--baseline", type=Path, required=True, help="The other checkout.")
    parser.add_argument("--count", type=int, default=20, help="How many of every fifth photograph.")
    parser.add_argument("--every-point", action="store_true", help="Never end our sampling early.")
    asked = parser.parse_args()
    positions = list(range(4, 100, 5))[: asked.count]
    ours = measure(Path(__file__).parents[1], asked.photos, positions, batch_size=32 if asked.every_point else None)
    theirs = measure(asked.baseline, asked.photos, positions)
    rows: list[dict[str, Any]] = [
        {
            "Photograph": position,
            "Baseline (s)": before[0],
            "Now (s)": now[0],
            "Same target": now[1] == before[1],
            "Raw score, as a share of the baseline's": now[2] / before[2],
        }
        for position, now, before in zip(positions, ours, theirs, strict=True)
    ]
    totals = {name: sum(row[name] for row in rows) for name in ("Baseline (s)", "Now (s)", "Same target")}
    print_table([*rows, {"Photograph": "All", **totals}])


if __name__ == "__main__":
    main()
