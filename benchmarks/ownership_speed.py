"""Time and peak memory of `netassay ownership`, as whole processes, on Fashion-MNIST and photographs."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.tables import print_table
from core.data.options import DataOptions
from core.ownership.config import SPLIT_NAME, SplitConfig
from core.ownership.exports import save_split
from core.ownership.thefts import THEFTS
from sample_models.rebuild.fashion import full_fashion

SAMPLE = "sample:ownership/"


def measure(title: str, home: Path, *words: object) -> dict[str, object]:
    command = [sys.executable, "-m", "dashboard.cli.main", "ownership", *map(str, words), "--json"]
    start = perf_counter()
    process = subprocess.Popen(command, env=os.environ | {"NETASSAY_HOME": str(home)}, stdout=subprocess.PIPE)
    assert process.stdout is not None
    result = json.load(process.stdout)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss
    whole, seconds = perf_counter() - start, result["seconds"]
    return {
        "Run": title,
        "Whole command, s": f"{whole:.1f}",
        "References and checks, s": f"{seconds['prepare']:.1f}",
        "Testing, s a suspect": f"{seconds['test'] / len(result['suspects']):.2f}",
        "Peak, MB": peak // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flowers", type=Path, help="A folder of class folders. Adds a first verdict on its halves.")
    parser.add_argument("--only", default="", help="A regular expression for the titles of the runs.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home, train = Path(scratch), full_fashion()[0]
        for side, part in (("private", slice(0, None, 2)), ("public", slice(1, None, 2))):
            np.savez(home / f"{side}.npz", x=train.x[part], y=np.array(train.y)[part])
        small = ("--private", f"{SAMPLE}private", "--public", f"{SAMPLE}public")
        large = ("--private", home / "private.npz", "--public", home / "public.npz")
        one, *others = (f"{SAMPLE}{name}" for name in THEFTS)
        paper = (one, *others, *small, "--victim", f"{SAMPLE}victim", "--method")
        runs: dict[str, tuple[object, ...]] = {
            "First verdict, 3,000 + 3,000 images": (one, *small),
            "Another suspect, in a new command": (others[0], *small),
            "Six suspects": (one, *others, *small),
            "Six suspects by Blind Walk": (*paper, "blind-walk"),
            "Six suspects by MinGD": (*paper, "mingd"),
            "First verdict, 30,000 + 30,000 images": (one, *large),
        }
        if arguments.flowers:
            save_split(str(arguments.flowers), DataOptions(), SplitConfig(), home)
            runs["First verdict, photographs"] = ("sample:flowers-cnn", "--private", home / SPLIT_NAME)
        print_table([measure(title, home, *words) for title, words in runs.items() if re.search(arguments.only, title)])


if __name__ == "__main__":
    main()
