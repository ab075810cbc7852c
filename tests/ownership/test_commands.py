import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from core.base.progress import SILENT
from core.models.load import load_model
from core.models.options import ModelOptions
from core.ownership.config import LabConfig
from core.ownership.lab import run_theft_lab
from core.ownership.learners import designs, fit, schedule_for, untrained
from core.ownership.seal import split_data
from core.ownership.thefts import THEFTS
from dashboard.cli.main import main

SAMPLE = "sample:ownership/"
SETS = ["--private", f"{SAMPLE}private", "--public", f"{SAMPLE}public"]


def printed(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_samples_by_file_and_by_exported_queries(capsys, tmp_path):
    assert printed(capsys, "queries", *SETS, "-o", tmp_path / "queries.zip")["queries"] == 1000
    with zipfile.ZipFile(tmp_path / "queries.zip") as archive:
        ids = pd.read_csv(archive.open("answers.csv")).id
        images = np.stack([np.array(Image.open(archive.open(f"images/{name}.png"))) for name in ids])
    model = load_model(f"{SAMPLE}data-free")
    labels = model.logits(model.mean.new_tensor(images[:, None] / 255)).argmax(1)
    pd.DataFrame({"id": ids, "label": labels}).to_csv(tmp_path / "remote.csv", index=False)

    models = [f"{SAMPLE}{name}" for name in (*THEFTS, "independent-1", "independent-2")]
    result = printed(capsys, "ownership", *models, tmp_path / "remote.csv", *SETS, "--labels-only", "--budget", 1000)
    suspects = {one["name"]: one for one in result["suspects"]}
    assert [one["verdict"] for one in suspects.values()] == ["used"] * 6 + ["inconclusive"] * 2 + ["used"]
    assert suspects["remote"]["raw_p_value"] == suspects["data-free"]["raw_p_value"]
    assert {one["queries"] for one in suspects.values()} == {1000}
    assert result["seal"]["state"] == "matches"

    paper = ["--method", "mingd", "--victim", f"{SAMPLE}victim"]
    result = printed(capsys, "ownership", f"{SAMPLE}retrained", f"{SAMPLE}independent-2", *SETS, *paper)
    assert [one["verdict"] for one in result["suspects"]] == ["used", "inconclusive"]


def test_a_blurred_public_set_is_withheld(capsys):
    sets = [*SETS[:3], f"{SAMPLE}public-blurred", "--pool-size", 300]
    result = printed(capsys, "ownership", f"{SAMPLE}independent-1", *sets)
    assert result["suspects"][0]["verdict"] == "withheld" and "blurrier" in result["finding"]
    assert result["seal"]["state"] == "differs"
    assert main(["queries", *map(str, sets)]) == 2


def test_the_lab_builds_models_that_load_again(capsys, tmp_path, rows, private, public):
    other = rows(900, 4)
    # The private rows are among the other data too, and the independent model must not get them.
    sets = {"private": [private], "public": [public], "other": [other, private]}
    flags = []
    for name, parts in sets.items():
        np.savez(
            tmp_path / f"{name}.npz", x=np.concatenate([p.x for p in parts]), y=np.concatenate([p.y for p in parts])
        )
        flags += [f"--{name}", tmp_path / f"{name}.npz"]
    result = printed(capsys, "theft-lab", *flags, "--independents", 1, "--output", tmp_path / "lab")
    verdicts = {one["name"]: one["verdict"] for one in result["test"]["suspects"]}
    assert list(verdicts) == [*THEFTS, "independent-1"]
    assert (verdicts["fine-tuned"], verdicts["independent-1"]) == ("used", "inconclusive")
    assert all(model["agreement"] > 0.75 for model in result["models"])
    assert load_model(tmp_path / "lab/data-free.safetensors").input_shape == (6,)


def save_exported(network, x, folder):
    program = torch.export.export(network, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.export.save(program, folder / "victim.pt2")
    return folder / "victim.pt2"


def save_scripted(network, x, folder):
    torch.jit.save(torch.jit.trace(network, x), folder / "victim.pt")
    return folder / "victim.pt"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("save", "compare"), [(save_exported, False), (save_scripted, True)])
def test_the_lab_fine_tunes_a_compiled_victim_and_needs_no_third_set(rows, tmp_path, save, compare):
    one, other, seal, _ = split_data(rows(160, 5))
    victim, x = untrained(designs(one.shape, 3).plain, one.tensor(), 0), one.tensor()
    fit(victim, x, torch.tensor(one.y), schedule_for(len(x), 1), 0, SILENT, regularised=False)
    settings = {"model_options": ModelOptions(trust=True), "seal": seal, "output": tmp_path}
    config = LabConfig(epochs=3, independents=1, compare=compare)
    result = run_theft_lab(one, other, None, config, victim=save(victim, x, tmp_path), **settings)
    before, after = victim.logits(x), load_model(tmp_path / "fine-tuned.onnx").logits(x)
    assert (before - after).abs().max() > 0.1 and (before.argmax(1) == after.argmax(1)).float().mean() > 0.8
    tested = result.test.suspects[0].evidence
    assert result.test.seal.state == "matches" and len(tested) == (3 if compare else 1)
    assert (tested["calibrated"].is_private.sum(), (~tested["calibrated"].is_private).sum()) == (80, 40)
