"""The netassay command, run in this process."""

import json

from dashboard.cli.main import main

QUICK = ["robustness", "sample:mlp", "sample:fashion-mnist", "--limit", "2", "--batches", "8", "--batch-size", "16"]
SMALL_ANALYSES = {
    "audit": ["audit", "sample:mlp", "sample:fashion-mnist", "--only", "damage"],
    "robustness": QUICK,
    "ownership": [
        "ownership",
        "sample:ownership/fine-tuned",
        "--private",
        "sample:ownership/private",
        "--public",
        "sample:ownership/public",
        "--pool-size",
        "400",
    ],
    "anomaly": ["anomaly", "sample:anomaly/synthetic-taxi-new", "--steps", "20", "--no-baselines"],
    "check": ["check", "sample:checks/untidy-fashion", "--part", "test"],
    "augment": [
        "augment",
        "sample:fashion-mnist",
        "--limit",
        "60",
        "--epochs",
        "1",
        "--teacher",
        "same-network",
        "--generator-epochs",
        "1",
        "--repeats",
        "1",
        "--folds",
        "2",
        "--width",
        "4",
        "--generator-width",
        "2",
        "--arms",
        "cutmix,best",
    ],
}


def netassay(capsys, *words):
    """The exit status, standard output and standard error."""
    try:
        status = main([str(word) for word in words])
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()


def as_json(capsys, *words):
    status, out, err = netassay(capsys, *words, "--json")
    assert status == 0, err
    return json.loads(out)
