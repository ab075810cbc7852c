"""Every path through the engine runs on a pretend GPU. To cover a new one, add its command to `PATHS`."""

import numpy as np
import pandas as pd
import pytest
import torch

import core
from core.runs.catalogue import ANALYSES
from tests.support.command import QUICK, SMALL_ANALYSES, as_json
from tests.support.pretend_gpu import NAME, pretend_gpu

CNN = "sample:cnn sample:fashion-mnist"
FEW = "--limit 1 --batches 4 --batch-size 4"
TINY_TRAINING = "--epochs 1 --generator-epochs 1 --repeats 1 --folds 2 --width 4 --generator-width 2 --equal steps"

PATHS = {
    "distances and proofs": " ".join(QUICK),
    "distances in L1, two models": f"robustness {CNN} {FEW} --norm 1 --proof never --versus sample:mlp",
    "masked gradients": f"robustness sample:cnn-masked sample:fashion-mnist {FEW} --norm inf --proof never",
    "budgets and proofs": f"robustness {CNN} --limit 3 --eps 0.001,0.2 --norm inf --proof always",
    "damage": f"robustness {CNN} --limit 4 --damage",
    "an ONNX model of a table": f"robustness {{rows_model}} {{rows}} {FEW}",
    "ownership": "ownership {rows_model} --private {rows} --public {other_rows}",
    "ownership of images": "ownership {images_model} --private {images} --public {other_images}",
    "forecast": "forecast --victim {rows_model} --private {rows} --public {other_rows}",
    "anomalies in a table": " ".join(SMALL_ANALYSES["anomaly"]),
    "anomalies in images": "anomaly {images} --steps 3 --no-baselines",
    "anomalies in photographs": "anomaly {images} --image-size 112 --steps 2 --encoder {encoder}",
    "augmentation": f"augment {{images}} {TINY_TRAINING} --arms cutout,cutmix,best --teacher same-network",
    "a pretrained teacher": "augment {images} --epochs 1 --width 4 --arms best --repeats 1 --encoder {encoder}",
    "a head on an encoder": "augment {images} --arms best --repeats 1 --network pretrained --encoder {encoder}",
    "fine-tuning": "augment {images} --from {images_model} --arms best --repeats 1 --epochs 1 --encoder {encoder}",
    "hardening": "augment {images} --from {images_model} --harden 8/255 --damage --epochs 1",
    "theft lab": "theft-lab --private {rows} --public {other_rows} --other {further_rows} --epochs 3 --independents 1",
    "checking photographs": "check {images} --features pretrained --encoder {encoder}",
    "audit": "audit {images_model} {images} --only damage,labels",
    "model card": f"model {CNN} --limit 8",
}
"""Commands. A name in braces is one of `files`."""


@pytest.fixture(scope="module")
def files(tmp_path_factory, tiny_encoder):
    folder, random = tmp_path_factory.mktemp("gpu"), np.random.default_rng(0)
    y = np.arange(60) % 3
    for name in ("rows", "other_rows", "further_rows"):
        frame = pd.DataFrame((random.normal(size=(60, 3)) + 2 * np.eye(3)[y]).round(3), columns=list("abc"))
        frame.assign(c=(4 * frame.c).round(), label=y).to_csv(folder / f"{name}.csv", index=False)
    for name in ("images", "other_images"):
        x = random.integers(0, 120, (60, 3, 16, 16)) + 120 * np.eye(3)[y][..., None, None]
        np.savez(folder / f"{name}.npz", x=x.astype(np.uint8), y=y)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        core.export_onnx(torch.nn.Linear(3, 3), folder / "rows_model.onnx", (3,))
        network = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 16), torch.nn.Flatten())
        core.export_onnx(network, folder / "images_model.onnx", (3, 16, 16))
    return {path.stem: path for path in folder.iterdir()} | {"encoder": tiny_encoder}


def test_every_analysis_that_computes_is_among_them():
    assert set(ANALYSES) - {command.split()[0] for command in PATHS.values()} == {"split"}


@pytest.mark.parametrize("path", PATHS)
def test_it_runs_on_the_gpu(path, files, capsys, monkeypatch):
    monkeypatch.setenv("NETASSAY_DEBUG", "1")
    words = [word.format(**files) for word in PATHS[path].split()]
    with pretend_gpu() as gpu:
        printed = as_json(capsys, *words, "--device", "cuda")
    assert printed.get("device", NAME) == NAME
    assert gpu.operations & {"linear", "conv2d", "matmul", "addmm", "baddbmm"}
