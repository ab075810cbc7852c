import io
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from pydantic import ValidationError
from scipy.stats import binomtest
from torch import nn

from core import Classifier, Dataset, RobustnessConfig, RobustnessResult, assess_robustness, load_data
from core.base.norms import NORMS
from core.base.shares import share_interval
from core.training.damage import DAMAGES
from tests.support.command import as_json
from tests.support.models import exact_distances, linear_model

LINEAR = linear_model(48, 3, mean=(0.5,))
MODEL = Classifier(nn.Sequential(nn.Flatten(), LINEAR), (3, 4, 4), LINEAR.class_names)
IMAGES = np.random.default_rng(0).integers(80, 176, (60, 3, 4, 4), np.uint8)
PREDICTED = MODEL.logits(torch.tensor(IMAGES) / 255).argmax(1).numpy()
LABELS = np.where(np.arange(60) % 10 == 1, (PREDICTED + 1) % 3, PREDICTED)


def assess(output=None, limit=None, **settings):
    config = RobustnessConfig(batches=4, batch_size=4, **settings)
    return assess_robustness(MODEL, Dataset(IMAGES, LABELS), config, output=output, limit=limit)


def distances(norm):
    return np.array([exact_distances(LINEAR, x.ravel() / 255 - 0.5, norm).min() for x in IMAGES])


def pictures(folder):
    """By position, each as the model takes it."""
    archive = zipfile.ZipFile(folder / "adversarial-png.zip")
    files = {int(name[:-4]): archive.read(name) for name in archive.namelist() if name.endswith(".png")}
    return {
        row: np.array(Image.open(io.BytesIO(png))).transpose(2, 0, 1) / np.float32(255) for row, png in files.items()
    }


@pytest.mark.parametrize("norm", NORMS)
def test_a_linear_models_accuracy_is_exact_and_proved(norm, tmp_path):
    exact = distances(norm)
    ordered = np.sort(exact)
    budgets = [float(ordered[place : place + 2].mean()) for place in (20, 3, 12)]
    result = assess(tmp_path, norm=norm, eps=budgets)
    assert (result.clean_accuracy, result.inputs, "clever" in result.seconds) == (0.9, [], False)
    for score, eps in zip(result.budgets, budgets, strict=True):
        expected = ((exact > eps) & (LABELS == PREDICTED)).mean()
        assert (score.eps, score.robust_accuracy, score.certified_accuracy) == (eps, expected, expected)

    x = np.load(tmp_path / "adversarial.npz")["x"]
    assert (MODEL.logits(torch.tensor(x)).argmax(1).numpy() == LABELS).mean() == result.budgets[-1].robust_accuracy
    assert np.linalg.norm((x - IMAGES / 255).reshape(60, -1), float(norm), axis=1).max() <= budgets[-1] * 1.0001
    assert len(load_data(tmp_path / "adversarial.npz").y) == 60
    for row, picture in pictures(tmp_path).items():
        assert MODEL(torch.tensor(picture)[None]).argmax() != LABELS[row]
        assert np.linalg.norm((picture - IMAGES[row] / 255).ravel(), float(norm)) <= budgets[-1] * 1.0001
    result.save(tmp_path / "result.json")
    assert RobustnessResult.load(tmp_path / "result.json").summary() == result.summary()


def test_a_change_below_one_level_is_said_to_be_and_its_png_still_fools(tmp_path):
    assert distances("inf")[LABELS == PREDICTED].min() < 1 / 255
    result = assess(tmp_path, norm="inf", proof="never")
    assert "below one colour level" in " ".join(result.notes)
    saved = pictures(tmp_path)
    assert list(saved) == [item.position for item in result.counted]
    assert all(MODEL(torch.tensor(picture)[None]).argmax() != LABELS[row] for row, picture in saved.items())


def test_the_command_reads_fractions_and_prints_the_budgets(capsys, home):
    words = ["robustness", "sample:mlp", "sample:fashion-mnist", "--limit", "20", "--eps", "1/255,0.1"]
    printed = as_json(capsys, *words)
    assert printed["config"]["norm"] == "inf"
    assert [set(each) for each in printed["budgets"]] == [
        {"eps", "robust_accuracy", "interval", "certified_accuracy"}
    ] * 2
    small, large = printed["budgets"]
    assert (small["eps"], large["eps"]) == (1 / 255, 0.1)
    assert (
        printed["clean_accuracy"] >= small["robust_accuracy"] >= small["certified_accuracy"] > large["robust_accuracy"]
    )


@pytest.mark.parametrize("settings", [{"eps": ["1/0"]}, {"eps": ["a"]}, {"eps": [-1]}, {"eps": [1], "target": "top2"}])
def test_a_senseless_budget_is_refused(settings):
    with pytest.raises(ValidationError):
        RobustnessConfig(**settings)


@pytest.mark.parametrize(("right", "count"), [(0, 10), (7, 20), (200, 200)])
def test_intervals_are_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert share_interval(np.arange(count) < right) == pytest.approx(tuple(expected), abs=1e-4)


def test_damage_finds_what_a_model_depends_on():
    class Lamp(nn.Module):
        """Says only whether the picture is bright."""

        def forward(self, x):
            return torch.stack([0.5 - x.mean((1, 2, 3)), x.mean((1, 2, 3)) - 0.5], 1).detach()

    y = np.arange(20) % 2
    x = np.broadcast_to(np.float32([0.1, 0.8])[y, None, None, None], (20, 1, 9, 12)).copy()
    result = assess_robustness(
        Classifier(Lamp(), (1, 9, 12), ["night", "day"]), Dataset(x, y), RobustnessConfig(damage=True)
    )
    spoilt = {(score.kind, score.strength): score for score in result.damage if score.accuracy < 1}
    assert list(spoilt) == [("darkness", "50% left"), ("darkness", "30% left")]
    assert all((score.accuracy, score.worst_class, score.worst_accuracy) == (0.5, 1, 0) for score in spoilt.values())
    assert "darkness" in result.finding
    assert "day is the worst class" in result.finding


@pytest.mark.parametrize("damage", DAMAGES, ids=lambda damage: damage.name)
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_stronger_damage_changes_more(damage, channels):
    coarse = torch.rand(2, channels, 5, 7, generator=torch.Generator().manual_seed(0))
    images = nn.functional.interpolate(coarse, scale_factor=5, mode="bilinear")
    damaged = [damage(images, strength, torch.Generator().manual_seed(0)) for strength in damage.strengths]
    assert all(each.shape == images.shape and 0 <= each.min() <= each.max() <= 1 for each in damaged)
    sizes = [float((each - images).norm()) for each in damaged]
    assert 0 < sizes[0] < sizes[1] < sizes[2]


def test_the_limit_is_spent_on_right_answers_only_where_distances_are_measured():
    result = assess(limit=4, proof="never")
    assert ([item.position for item in result.inputs], result.passed_over) == ([0, 2, 3, 4], 1)
    assert assess(limit=4, eps=[0.01], proof="never").positions.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("skip", [0, 1])
def test_class_folders_are_sampled_evenly_from_any_start(skip, tmp_path):
    for label in range(3):
        (tmp_path / f"c{label}").mkdir()
        for number in range(10):
            Image.new("L", (1, 1), 20 + 100 * label + number).save(
                tmp_path / f"c{label}" / f"{'abcdefghij'[number]}.png"
            )
    layer = nn.Linear(1, 3)
    layer.weight.data, layer.bias.data = torch.tensor([[-1.0], [0], [1]]), torch.tensor([0.3, 0, -0.7])
    model = Classifier(nn.Sequential(nn.Flatten(), layer), (1, 1, 1), ["c0", "c1", "c2"])
    config = RobustnessConfig(batches=4, batch_size=4, proof="never")
    inputs = assess_robustness(model, tmp_path, config, limit=3, skip=skip).inputs
    assert ([item.label for item in inputs], inputs[0].position) == ([0, 1, 2], skip)
