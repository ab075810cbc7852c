"""A default audit of a MobileNet on a folder of photographs, timed from the command's start with an empty cache.

The model is timm's, with its last layer fitted to every second photograph. It is kept in --work for the next time.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.tables import print_table

_VERDICT = re.compile(r"(PASS|WARN|FAIL)\b")


def fit_model(name: str, photos: Path, folder: Path) -> None:
    import timm
    import torch
    from sklearn.linear_model import LogisticRegression

    from core.data.load import load_data
    from core.models.load import load_model

    published = load_model(f"timm/{name}")
    data = load_data(photos, shape=published.input_shape, crop=published.crop).take(slice(None, None, 2))
    network: Any = timm.create_model(name, pretrained=True, num_classes=0).eval()
    with torch.no_grad():
        features = torch.cat([network(published.prepared(batch)) for batch in data.tensor().split(16)])
        head = LogisticRegression(C=0.05, max_iter=500).fit(features.numpy(), data.y)
        network.reset_classifier(len(data.class_names))
        network.get_classifier().weight.copy_(torch.tensor(head.coef_))
        network.get_classifier().bias.copy_(torch.tensor(head.intercept_))
    settings = {"label_names": list(data.class_names)}
    timm.models.save_for_hf(network, str(folder), model_config=settings, safe_serialization=True)


def measure(model: Path, photos: Path) -> None:
    words = [sys.executable, "-m", "dashboard.cli.main", "audit", str(model), str(photos), "--json"]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as printed:
        start, rows = time.perf_counter(), []
        environment = os.environ | {"NETASSAY_HOME": home}
        with subprocess.Popen(words, stdout=printed, stderr=subprocess.PIPE, text=True, env=environment) as command:
            for line in command.stderr or ():
                if _VERDICT.match(line) or line.startswith(("SKIPPED", "Accuracy", "netassay:")):
                    rows.append({"Shown at (s)": round(time.perf_counter() - start, 1), "Line": line.strip()})
        rows.append({"Shown at (s)": round(time.perf_counter() - start, 1), "Line": "The command ends"})
        print_table(rows)
        printed.seek(0)
        print_table([{"Part": name, "Seconds": seconds} for name, seconds in json.load(printed)["seconds"].items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="A folder with a folder for each class.")
    parser.add_argument("--work", type=Path, required=True, help="A folder to keep the model in.")
    parser.add_argument("--network", default="mobilenetv3_large_100.ra_in1k", help="A timm name.")
    parser.add_argument("--fit-only", action="store_true", help="Make the model, and time nothing.")
    asked = parser.parse_args()
    model = asked.work / asked.network.partition(".")[0]
    if not model.exists():
        fit_model(asked.network, asked.photos, model)
    if not asked.fit_only:
        measure(model, asked.photos)


if __name__ == "__main__":
    main()
