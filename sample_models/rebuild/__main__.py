"""python -m sample_models.rebuild [PART ...] remakes the samples and the saved demo runs."""

import argparse
import shutil
from importlib import import_module
from pathlib import Path

from core.runs.execute import execute
from core.runs.run import SAMPLE_RUNS, Run
from sample_models.rebuild.fashion import DEBIAN_FOLDER
from sample_models.rebuild.slimming import slim

PARTS = ["fashion", "flowers", "robustness", "ownership", "anomaly", "augmentation", "checks", "story", "audit"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS, help=f"Some of: {', '.join(PARTS)}.")
parser.add_argument("--fashion-mnist", type=Path, default=DEBIAN_FOLDER, help="The folder of its four .gz files.")
parser.add_argument("--flowers", type=Path, help="The folder of its class folders. Without it, the flowers are kept.")
parser.add_argument("--demos-only", action="store_true", help="Keep the models and data.")
parser.add_argument("--demo", action="append", help="Remake only this demo run.")
arguments = parser.parse_args()

for part in arguments.parts:
    module = import_module(f"sample_models.rebuild.{part}")
    originals = arguments.flowers if part in ("flowers", "story") else arguments.fashion_mnist
    if originals and not (arguments.demos_only or arguments.demo):
        module.rebuild(originals)
    for name, request in getattr(module, "DEMOS", {}).items():
        if name in (arguments.demo or [name]):
            shutil.rmtree(SAMPLE_RUNS / name, ignore_errors=True)
            print(f"{name}: {execute(run := Run.create(SAMPLE_RUNS / name, request)).finding}")
            slim(run, in_story=part == "story")
