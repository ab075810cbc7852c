"""What ships in sample_models is credited, and is what its cards say."""

import json
import zipfile

import pytest

from core import load_data, load_model
from core.base.files import SAMPLES


def test_each_flower_is_credited_and_no_photographer_is_in_both_parts():
    lines = (SAMPLES / "FLOWERS-LICENCE.txt").read_text("utf-8").splitlines()
    photographers = {line.split()[0]: line.split("/photos/")[1].split("/")[0] for line in lines if " CC-BY " in line}
    with zipfile.ZipFile(SAMPLES / "flowers.zip") as archive:
        files = [name.split("/", 1) for name in archive.namelist()]
    assert sorted(name for _, name in files) == sorted(photographers) and len(files) <= 400
    training, test = ({photographers[name] for part, name in files if part == one} for one in ("train", "test"))
    assert not training & test


def test_the_flower_classifier_is_as_accurate_as_its_card_says():
    model = load_model("sample:flowers-cnn")
    test = load_data("sample:flowers", part="test", shape=model.input_shape)
    accuracy = (model.logits(test.tensor()).argmax(1).numpy() == test.y).mean()
    card = json.loads((SAMPLES / "flowers-cnn.json").read_bytes())
    assert accuracy == pytest.approx(card["test_accuracy"], abs=0.01)
