import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from core.base.errors import InputError
from core.base.files import home
from core.data.dataset import Dataset
from core.data.identity import content_hashes
from core.data.load import load_data
from core.data.options import AS_FOUND, AS_THE_FIRST
from core.data.together import Input
from core.ownership import fairness
from core.ownership.api import infer_ownership
from core.ownership.config import SplitConfig
from core.ownership.inputs import find_seal, open_sets, read_sets
from core.ownership.seal import Seal, check_seal, split_data
from core.runs.workspace import Workspace
from dashboard.cli.main import main
from tests.ownership.conftest import nearest_neighbour
from tests.support.command import as_json, netassay
from tests.support.files import save_image


def test_a_split_depends_on_the_seed_and_not_on_the_order(private):
    first = split_data(private, SplitConfig(public_share=0.3))
    reversed_ = split_data(private.take(slice(None, None, -1)), SplitConfig(public_share=0.3))
    assert (len(first.private), len(first.public)) == (210, 90)
    assert np.array_equal(first.is_private, reversed_.is_private[::-1])
    assert not np.array_equal(first.is_private, split_data(private, SplitConfig(public_share=0.3, seed=1)).is_private)


def test_an_owner_cannot_steer_the_sides_by_leaving_examples_out(private):
    sides = split_data(private).is_private
    again = split_data(private.take(slice(2, None))).is_private
    assert np.mean(again == sides[2:]) == pytest.approx(0.5, abs=0.1)


def test_copies_and_groups_stay_on_one_side(private):
    data = replace(private.take(np.r_[0:300, 0:50]), groups=np.r_[np.arange(300) // 3, 100:150])
    sides = split_data(data).is_private
    assert np.array_equal(sides[:50], sides[300:])
    assert (sides[:300].reshape(100, 3).sum(1) % 3 == 0).all()


def test_any_change_to_the_sets_breaks_the_seal(private):
    one, other, seal, _ = split_data(private)
    relabelled = replace(other, y=np.r_[(other.y[0] + 1) % 3, other.y[1:]])
    assert check_seal(seal, one.take(slice(None, None, -1)), other).state == "matches"
    assert check_seal(None, one, other).state == "absent"
    for sets in ((other, one), (one.take(slice(1, None)), other), (one, relabelled)):
        assert check_seal(seal, *sets).state == "differs"
    assert check_seal(seal.model_copy(update={"seed": 1}), one, other).state == "differs"


def test_an_image_has_one_hash_as_bytes_or_as_floats():
    images = np.random.default_rng(0).integers(0, 256, (5, 1, 4, 4), np.uint8)
    assert np.array_equal(content_hashes(Dataset(images)), content_hashes(Dataset(images / np.float32(255))))


def test_the_shipped_seal_still_matches():
    halves = [Input("sample:ownership/private"), Input("sample:ownership/public")]
    assert read_sets(halves, find_seal(None, halves[0].source))[1].state == "matches"


def test_the_command_keeps_the_users_rows_and_never_overwrites(private, tmp_path, capsys):
    frame = pd.DataFrame(private.x, columns=private.columns).assign(
        town="Ås", kind=np.array(["x", "y", "z"])[private.y]
    )
    frame.loc[5, "a"] = np.nan
    frame.to_csv(tmp_path / "all.csv", index=False, sep=";", decimal=",")
    command = ["split", str(tmp_path / "all.csv"), "--label", "kind", "-o", str(tmp_path / "out"), "--json"]
    assert main(command) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["private"] + printed["public"] == 299
    assert printed["digest"] == hashlib.sha256((tmp_path / "out/seal.json").read_bytes()).hexdigest()
    assert set(pd.read_csv(tmp_path / "out/public.csv", sep=";").town) == {"Ås"}
    halves = [Input(tmp_path / f"out/{side}.csv") for side in ("private", "public")]
    assert read_sets(halves, find_seal(None, halves[0].source))[1].state == "matches"
    assert main(command) == 2


def test_bad_input_is_named(private, tmp_path):
    (tmp_path / "seal.json").write_text("{}")
    with pytest.raises(InputError, match="not a seal"):
        Seal.read(tmp_path / "seal.json")
    with pytest.raises(InputError, match="fewer than 20"):
        split_data(private.take(slice(30)))
    with pytest.raises(InputError, match="no labels"):
        split_data(replace(private, y=None))


def as_frame(data):
    return pd.DataFrame(data.x, columns=data.columns).assign(label=np.array(["x", "y", "z"])[data.y])


def smooth_picture(seed, size):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def numbered_csv(data, folder):
    as_frame(data).rename(index=lambda row: row + 1).to_csv(folder / "all.csv", index_label="No")
    return folder / "all.csv"


def workbook(data, folder):
    as_frame(data).to_excel(folder / "all.xlsx", sheet_name="Cases")
    return folder / "all.xlsx"


def arrays(data, folder):
    np.savez(folder / "all.npz", x=data.x, y=data.y + 1)
    return folder / "all.npz"


def mixed_photographs(data, folder):
    for number, label in enumerate(data.y[:80]):
        save_image(folder / f"all/{'xyz'[label]}/{number}.jpg", smooth_picture(number, (12 + number % 9, 20)))
    return folder / "all"


@pytest.mark.parametrize("write", [numbered_csv, workbook, arrays, mixed_photographs])
def test_split_train_and_test_gives_used_under_a_matching_seal(private, tmp_path, capsys, write):
    made = as_json(capsys, "split", write(private, tmp_path), "-o", tmp_path / "out")
    trained_on = load_data(next((tmp_path / "out").glob("private.*")))
    memory = nearest_neighbour(replace(trained_on, x=trained_on.tensor().flatten(1).numpy()))
    saved = Workspace(home()).find(made["run"])
    (archive,) = (path for path in saved.files if path.name == "split.zip")
    for whole in (archive, tmp_path / "out"):
        result = infer_ownership(lambda x: memory(x.reshape(len(x), -1)), whole)
        assert (result.suspects[0].verdict, result.seal.state) == ("used", "matches")
        assert result.seal.digest == made["digest"] == saved.result().digest


def test_the_same_data_and_seed_give_the_same_digest(private):
    assert split_data(private).seal.digest() == split_data(private.take(slice(None, None, -1))).seal.digest()
    assert b"created" not in split_data(private).seal.content()


def test_a_group_column_keeps_its_rows_together_and_is_no_feature(private, tmp_path, capsys):
    as_frame(private).assign(Patient=np.arange(300) * 7 % 100).to_csv(tmp_path / "all.csv", index=False)
    assert (
        "100 such sets"
        in as_json(capsys, "split", tmp_path / "all.csv", "--group", "patient", "-o", tmp_path)["notes"][-1]
    )
    one, other = (set(pd.read_csv(tmp_path / f"{side}.csv").Patient) for side in ("private", "public"))
    assert (len(one), len(other), len(one | other)) == (50, 50, 100)
    (sealed, _), status = open_sets(tmp_path, None, None, AS_FOUND, AS_THE_FIRST)
    assert (status.state, sealed.columns, len(set(sealed.groups))) == ("matches", private.columns, 50)
    assert (
        "no column named ward"
        in netassay(capsys, "split", tmp_path / "all.csv", "--group", "ward", "-o", tmp_path / "b")[2]
    )


def test_near_copies_stay_on_one_side():
    originals = np.stack([smooth_picture(seed, (32, 32)) for seed in range(60)]).transpose(0, 3, 1, 2)
    darker = (originals * 0.95).astype(np.uint8)
    sides = split_data(Dataset(np.concatenate([originals, darker]), np.arange(120) % 2)).is_private
    assert np.array_equal(sides[:60], sides[60:])


def test_checks_that_fail_by_chance_cost_a_sealed_split_nothing(private, monkeypatch):
    monkeypatch.setattr(fairness, "CHECK_LEVEL", 1)
    one, other, seal, _ = split_data(private)
    sealed, unsealed = (infer_ownership(nearest_neighbour(one), one, other, seal=given) for given in (seal, None))
    assert (sealed.suspects[0].verdict, unsealed.suspects[0].verdict) == ("used", "withheld")
    assert any("the verdicts stand" in note for note in sealed.notes)


def test_a_seal_that_differs_withholds_the_verdict(private):
    one, other, seal, _ = split_data(private)
    result = infer_ownership(nearest_neighbour(one), one.take(slice(3, None)), other, seal=seal)
    assert (result.suspects[0].verdict, result.suspects[0].queries) == ("withheld", 0)
    assert "does NOT match its seal: 3 examples missing" in result.finding
