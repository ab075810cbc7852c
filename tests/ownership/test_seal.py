import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.identity import content_hashes
from core.data.together import Input
from core.ownership.config import SplitConfig
from core.ownership.inputs import find_seal, read_sets
from core.ownership.seal import Seal, check_seal, split_data
from dashboard.cli.main import main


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
