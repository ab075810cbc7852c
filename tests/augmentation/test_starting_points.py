"""Runs that start from a pretrained encoder or from the user's model, and what they hand back."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from scipy.special import softmax
from torch import nn

from core import AugmentConfig, InputError, ModelOptions, compare_augmentations, export_onnx, load_model
from core.augmentation import planning
from core.augmentation.preparation import prepare
from core.base.seeds import borrowed_global_seed
from core.data.dataset import Dataset
from dashboard.augmentation.charts import exhibits
from tests.support.command import as_json

NAMES = ("red", "green", "blue")


def tinted(count=90, side=16, tint=60, seed=0):
    """Noise, with one channel brighter: its number is the class."""
    y = np.arange(count) % 3
    x = np.random.default_rng(seed).integers(0, 120, (count, 3, side, side)) + tint * np.eye(3)[y][..., None, None]
    return Dataset(x.astype(np.uint8), y, class_names=NAMES)


def network(classes=3):
    with borrowed_global_seed(0):
        return nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(128, classes)).eval()


def answers(folder, data):
    session = onnxruntime.InferenceSession(folder / "student.onnx")
    return softmax(session.run(None, {"input": data.tensor().numpy()})[0], 1)


def test_photographs_get_a_head_on_the_encoder_and_the_finding_is_about_the_exported_model(tiny_encoder, tmp_path):
    config = AugmentConfig(arms=("none", "best"), repeats=1, epochs=10, encoder=tiny_encoder, label_noise=0.2)
    test = tinted(60, side=70, seed=1)
    test = replace(test, y=np.where(np.arange(60) < 6, (test.y + 1) % 3, test.y))
    result = compare_augmentations(tinted(side=70), test, config, output=tmp_path)
    chances = answers(tmp_path, test)
    assert np.mean(chances.argmax(1) != test.y) == 0.1 == pytest.approx(result.exported.scores["top1_error"] / 100)
    assert "a new head on pretrained tiny" in result.finding and "download gets 10.0% of" in result.finding
    assert chances.max(1).mean() == pytest.approx(0.9, abs=0.04), "calibrated"
    assert result.labels.planted_found >= 16 and result.labels.planted_total == 18


def test_a_pretrained_teacher_teaches_a_small_network_and_is_handed_over_too(tiny_encoder, tmp_path):
    config = AugmentConfig(arms=("best",), repeats=1, epochs=6, width=4, encoder=tiny_encoder, label_noise=0.3)
    result = compare_augmentations(tinted(), config=config, output=tmp_path)
    assert result.exported.scores["top1_error"] < 10 and set(result.arms["best"].seconds) == {"student", "teachers"}
    fresh = tinted(12, seed=1)
    assert load_model(tmp_path / "teacher.onnx").logits(fresh.tensor()).argmax(1).tolist() == fresh.y.tolist()


def test_masks_get_a_decoder_on_the_encoder(tiny_encoder, tmp_path):
    masks = np.random.default_rng(0).choice(2, (30, 3, 3), p=[0.8, 0.2]).astype(np.uint8).repeat(24, 1).repeat(24, 2)
    data = Dataset(np.array([60, 200], np.uint8)[masks][:, None], masks=masks, mask_names=("sound", "stain"))
    config = AugmentConfig(arms=("best",), repeats=1, epochs=12, folds=2, encoder=tiny_encoder)
    result = compare_augmentations(data, data_test := replace(data, x=data.x + 1), config, output=tmp_path)
    found = answers(tmp_path, data_test).argmax(1)
    overlap = 100 * np.sum(found & masks) / np.sum(found | masks)
    assert overlap > 70 and result.exported.scores["region_iou"] == pytest.approx(overlap, abs=0.2)
    assert "overlaps the true stain regions by" in result.finding


def test_without_a_download_photographs_get_a_small_network_and_a_note(offline):
    config = AugmentConfig(arms=("none",), repeats=1, epochs=1, width=4)
    result = compare_augmentations(tinted(30, side=70), config=config)
    assert "trained from scratch instead" in result.notes[0]
    with pytest.raises(InputError, match="could not be downloaded"):
        compare_augmentations(tinted(30, side=70), config=config.model_copy(update={"network": "pretrained"}))


@pytest.mark.parametrize("kind", ["module", "onnx", "script"])
def test_a_users_model_comes_back_improved_in_its_own_architecture(kind, tmp_path):
    own = start = network()
    if kind == "onnx":
        export_onnx(own, start := tmp_path / "own.onnx", (3, 16, 16))
    if kind == "script":
        torch.jit.trace(own, torch.zeros(2, 3, 16, 16)).save(start := tmp_path / "own.pt")
    config, test = AugmentConfig(arms=("none",), epochs=12), tinted(30, seed=1)
    options = ModelOptions(trust=kind == "script", mean=(0.0,), std=(1.0,), classes=NAMES)
    result = compare_augmentations(tinted(), test, config, model=start, model_options=options, output=tmp_path)
    assert all(map(torch.equal, own.parameters(), network().parameters())), "the user's own is not changed"
    change, chances = result.before_after["clean"], answers(tmp_path, test)
    assert change.before == pytest.approx(100 * np.mean(own(test.tensor()).argmax(1).numpy() == test.y))
    assert change.after == pytest.approx(100 * np.mean(chances.argmax(1) == test.y)) and change.after > 90
    assert (tmp_path / "student.safetensors").exists() == (kind != "onnx")
    if kind != "onnx":
        own.load_state_dict(safetensors.torch.load_file(tmp_path / "student.safetensors"))
        assert own(test.tensor()).softmax(1).detach().numpy() == pytest.approx(chances, abs=1e-3)


def test_a_model_that_training_makes_worse_is_handed_back_as_it_was(tmp_path):
    good = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3, bias=False))
    good[2].weight.data = torch.eye(3)
    misleading, test = replace(tinted(), y=np.maximum(tinted().y, 1)), tinted(30, seed=1)
    options = ModelOptions(mean=(0.0,), std=(1.0,), classes=NAMES)
    config = AugmentConfig(arms=("none",), epochs=10)
    result = compare_augmentations(misleading, test, config, model=good, model_options=options, output=tmp_path)
    assert result.before_after["clean"].after < 70 and "Fine-tuning did not help" in result.finding
    assert np.array_equal(answers(tmp_path, test).argmax(1), test.y) and result.exported.scores["top1_error"] == 0


def test_a_model_of_other_classes_gets_a_new_last_layer(tmp_path):
    config = AugmentConfig(arms=("none",), epochs=2)
    result = compare_augmentations(tinted(), config=config, model=network(7), output=tmp_path)
    assert "with only a new last layer" in result.finding and result.before_after["clean"].after > 90
    assert load_model(tmp_path / "student.onnx").class_names == NAMES


def test_hardening_trades_a_faint_cue_for_one_that_no_attack_can_hide(tmp_path):
    """Every pixel tells the class by 6 levels, within the budget. One corner tells it by 255."""
    y = np.arange(240) % 2
    x = np.random.default_rng(0).integers(100, 104, (240, 1, 16, 16)) + 6 * y[:, None, None, None]
    x[:, 0, :3, :3] = 255 * y[:, None, None]
    faint = nn.Sequential(nn.Flatten(), nn.Linear(256, 2))
    with torch.no_grad():
        faint[1].weight[:], faint[1].bias[:] = torch.tensor([[-0.2], [0.2]]), 0
        faint[1].weight.view(2, 16, 16)[:, :3, :3] = 0
        faint[1].bias[:] = torch.tensor([1, -1]) * 0.2 * 247 * 104.5 / 255
    config, options = AugmentConfig(harden="8/255", damage=True, epochs=30), ModelOptions(mean=(0.0,), std=(1.0,))
    result = compare_augmentations(Dataset(x.astype(np.uint8), y), config=config, model=faint, model_options=options)
    clean, attacked = result.before_after["clean"], result.before_after["attacked"]
    assert (clean.before, attacked.before, clean.after, attacked.after) == (100, 0, 100, 100)
    assert "under attack at 8/255 from 0.0% to 100.0%" in result.finding and "damaged" in result.before_after
    assert [shown.title for shown in exhibits(result)] == ["Before and after"]


def test_the_command_hardens_a_sample(tmp_path, capsys):
    words = "augment sample:fashion-mnist --from sample:mlp --harden 2/255 --limit 30 --epochs 1 --output"
    printed = as_json(capsys, *words.split(), tmp_path)
    assert set(printed["before_after"]) == {"clean", "attacked"} and printed["arms"] == {}
    assert load_model(tmp_path / "student.safetensors").origin == load_model("sample:mlp").origin


def test_at_equal_time_cheap_recipes_get_the_epochs_that_teachers_cost():
    config = AugmentConfig(arms=("none", "best"), epochs=10, teacher="same-network")
    experiment = prepare(tinted(), None, config)
    assert planning.epochs_of(experiment, "best") == 10
    assert 60 < planning.epochs_of(experiment, "none") < 100, "four students' worth of folds, a wider senior, itself"
    assert planning.epochs_of(replace(experiment, config=config.model_copy(update={"equal": "steps"})), "none") == 10


@pytest.mark.parametrize(
    ("data", "settings", "start", "message"),
    [
        (tinted(), {"network": "small"}, "sample:cnn", "both choose the network"),
        (replace(tinted(), y=None), {}, "sample:cnn", "no labels"),
        ("sample:augmentation/synthetic-parts", {}, "sample:cnn", "timm name of an encoder"),
        ("sample:augmentation/synthetic-parts", {"harden": 0.1}, None, "Only classifiers"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(data, settings, start, message):
    with pytest.raises(InputError, match=message):
        compare_augmentations(data, config=AugmentConfig(**settings), model=start)
