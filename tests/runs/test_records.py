import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from core import InputError
from core.base.exports import to_csv, to_json
from core.base.records import Array, Record
from core.runs.workspace import Workspace


class Leaf(Record):
    values: Array
    number: float = math.inf


class Tree(Record):
    name: str
    leaves: list[Leaf]


@given(
    st.lists(arrays.arrays(st.sampled_from(["u1", "i8", "f4", "?"]), arrays.array_shapes(min_dims=0, min_side=0))),
    st.text(),
)
def test_a_record_comes_back_as_it_was_saved(tmp_path_factory, values, name):
    path = tmp_path_factory.mktemp("record") / "tree.json"
    Tree(name=name, leaves=[Leaf(values=array.T) for array in values]).save(path)
    tree = Tree.load(path)
    assert tree.name == name
    for leaf, array in zip(tree.leaves, values, strict=True):
        np.testing.assert_array_equal(leaf.values, array.T, strict=True)
        assert leaf.number == math.inf


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 99}', "newer netassay"), ('{"form', "damaged"), ("[]", "damaged")]
)
def test_a_record_that_cannot_be_opened_says_why(tmp_path, text, message):
    (tmp_path / "tree.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Tree.load(tmp_path / "tree.json")


def test_exports_are_strict_json_and_hold_no_formulas():
    assert json.loads(to_json({"a": np.array([1.5, np.nan]), "b": np.int64(2)})) == {"a": [1.5, None], "b": 2}
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-2,5", "-cmd"], "n": [-1, 2, 3, 4]})
    assert to_csv(frame).decode("utf-8-sig").split() == ["'=name,n", "'=1+1,-1", "'@x,2", '"-2,5",3', "'-cmd,4"]


def test_uploads_stay_inside_the_workspace_and_are_kept_once(tmp_path):
    workspace = Workspace(tmp_path / "mine")
    stored = [workspace.store("data", {name: b"1"}) for name in ("../../a.csv", "C:\\x\\a.csv", "a.csv")]
    assert workspace.uploads("data") == stored[:1] == stored[1:2] == stored[2:]
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
    assert workspace.store("data", {"a.csv": b"2"}).read_bytes() == b"2" != stored[0].read_bytes()
    with pytest.raises(InputError, match="name of its own"):
        workspace.store("data", {"..": b"1"})
    with pytest.raises(InputError, match="no saved run"):
        workspace.find("../runs")
