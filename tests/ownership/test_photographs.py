from dataclasses import replace

import numpy as np
import pytest
import torch

from core import LabConfig, OwnershipConfig, export_onnx, infer_ownership, load_data, load_model
from core.base.progress import SILENT
from core.data.options import DataOptions
from core.ownership import thefts
from core.ownership.photo_network import PhotoNetwork
from core.ownership.thefts import LabData, Labelled


@pytest.fixture(scope="module")
def sides():
    data = load_data("sample:flowers", DataOptions(image_size=66))
    order = np.random.default_rng(0).permutation(len(data))
    return [replace(data.take(order[start : start + 60]), originals=None) for start in (0, 60)]


def test_a_fine_tuned_model_is_caught_against_fine_tuned_references(pretrained, sides, tmp_path):
    own, unseen = (Labelled(data.tensor(), torch.tensor(data.y)) for data in sides)
    lab = LabData(own, unseen, sides[0].class_names, LabConfig(epochs=48), PhotoNetwork(SILENT))
    victim = thefts.train_on(lab, "main", own, 0, SILENT).model
    assert (victim.logits(unseen.x).argmax(1) == unseen.y).float().mean() > 0.35, "the pretraining was undone"
    result = infer_ownership(victim, *sides)
    assert (result.suspects[0].verdict, result.suspects[0].queries) == ("used", 120)
    assert not any("from nothing" in note for note in result.notes)
    export_onnx(victim, tmp_path / "victim.onnx")
    assert torch.allclose(load_model(tmp_path / "victim.onnx").logits(own.x[:4]), victim.logits(own.x[:4]), atol=1e-2)


def test_without_the_weights_small_references_serve_and_a_note_says_so(offline, sides):
    result = infer_ownership(lambda x: x.mean((2, 3)) @ np.eye(3, 5), *sides, OwnershipConfig(budget=40))
    assert result.suspects[0].queries == 40 and any("from nothing" in note for note in result.notes)
