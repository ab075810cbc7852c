"""Reading speed and memory, beside pandas and torchvision's ImageFolder.

Each reading runs in a fresh process. "Read" leaves out the imports; "whole" is the process from start to end.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from PIL import Image

_CHILD = """
import json, time
{imports}
start = time.perf_counter()
{statement}
seconds = time.perf_counter() - start
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak) / 1000]))
"""
_TABLES = "from core.data.load import load_table; import core.data.tables.build, pandas"
_IMAGES = "from core.data.load import load_data"
_TORCHVISION = "import torch; from torchvision import datasets, transforms as T"

Case = tuple[str, tuple[str, str], tuple[str, str]]
"""A title, then the imports and the statement of netassay and of its peer."""


def table_cases(folder: Path, rows: int) -> Iterator[Case]:
    random = np.random.default_rng(0)
    numbers = {f"v{place}": random.normal(place, 10, rows).round(4) for place in range(30)}
    mixed = dict(list(numbers.items())[:26]) | {
        "id": np.arange(rows),
        "time": np.datetime64("2024-01-01T00:00:00") + np.arange(rows) * 7,
        "site": random.choice(["north", "south", "east", "west"], rows),
        "gappy": pa.array(numbers["v29"], mask=random.random(rows) < 0.1),
    }
    pyarrow.csv.write_csv(pa.table(numbers), folder / "numbers.csv")
    pyarrow.csv.write_csv(pa.table(mixed), folder / "mixed.csv")
    (folder / "commas.csv").write_bytes((folder / "numbers.csv").read_bytes().translate(bytes.maketrans(b",.", b";,")))
    for name, title, arguments in (
        ("numbers", "numbers", ""),
        ("mixed", "with ids, times, categories and gaps", "parse_dates=['time']"),
        ("commas", "semicolons and decimal commas", "sep=';', decimal=','"),
    ):
        path = repr(str(folder / f"{name}.csv"))
        peer = ("import pandas", f"pandas.read_csv({path}, {arguments})")
        yield f"CSV, {rows:,} × 30, {title}", (_TABLES, f"load_table({path})"), peer


def image_cases(folder: Path, data: Path) -> Iterator[Case]:
    with np.load(data / "cifar10.npz") as cifar:
        images, labels = cifar["x_train"], cifar["y_train"]
    photos = [Image.open(path).resize((4000, 3000)) for path in sorted((data / "labelme").glob("*.jpg"))]
    for name, pictures, suffix, side, title in (
        ("small", map(Image.fromarray, images), "png", 32, f"{len(images):,} PNGs of 32 × 32"),
        ("photos", photos * 8, "jpg", 224, f"{len(photos) * 8} JPEGs of 12 megapixels, to 224 × 224"),
    ):
        for number, picture in enumerate(pictures):
            path = folder / name / str(labels[number]) / f"{number}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)
        root = repr(str(folder / name))
        transform = f"T.Compose([T.Resize(({side}, {side})), T.PILToTensor()])"
        peer = (_TORCHVISION, f"torch.stack([x for x, _ in datasets.ImageFolder({root}, {transform})])")
        yield title, (_IMAGES, f"load_data({root}, shape=(3, {side}, {side}))"), peer


def measure(imports: str, statement: str) -> str:
    start = time.perf_counter()
    code = _CHILD.format(imports=imports, statement=statement)
    seconds, megabytes = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    return f"{seconds:.2f} | {time.perf_counter() - start:.2f} | {megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="A folder with cifar10.npz and labelme/, for the image cases.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print("| Input | Read, s | Whole, s | Peak, MB | Peer: read, s | Peer: whole, s | Peer: peak, MB |")
    print("|---|" + "---:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        cases = list(table_cases(Path(folder), arguments.rows))
        cases += image_cases(Path(folder), arguments.data) if arguments.data else []
        for title, ours, peer in cases:
            print(f"| {title} | {measure(*ours)} | {measure(*peer)} |")


if __name__ == "__main__":
    main()
