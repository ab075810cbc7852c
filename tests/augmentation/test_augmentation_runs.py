import json
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from core.augmentation import training
from core.augmentation.api import compare_augmentations
from core.augmentation.config import Arm, AugmentConfig
from core.augmentation.preparation import prepare, read
from core.augmentation.result import AugmentResult
from core.augmentation.teachers import Teacher, teacher_tasks
from core.augmentation.transform import PatchesAndLabels
from core.base.errors import InputError
from core.base.progress import Progress
from core.data.dataset import Dataset
from core.data.load import load_data
from core.data.together import Input
from core.models.load import load_model
from core.runs.spread import Spread
from dashboard.augmentation.charts import exhibits

NAMES = ("=red()", "<b>green</b>", "blue")
QUICK = {
    "width": 4,
    "generator_width": 2,
    "generator_epochs": 1,
    "folds": 2,
    "device": "cpu",
    "teacher": "same-network",
    "equal": "steps",
}


def colours(count=150, seed=0):
    """Noise, with one channel brighter: its number is the class."""
    y = np.arange(count) % 3
    x = np.random.default_rng(seed).integers(0, 120, (count, 3, 16, 16)) + 120 * np.eye(3)[y][..., None, None]
    return Dataset(x.astype(np.uint8), y, class_names=NAMES)


@pytest.fixture(scope="module")
def taken_home(tmp_path_factory):
    folder, state = tmp_path_factory.mktemp("output"), torch.get_rng_state()
    config = AugmentConfig(arms=get_args(Arm), repeats=1, epochs=5, label_noise=0.2, sweep=(0.5,), **QUICK)
    result = compare_augmentations(
        colours(), config=config.model_copy(update={"generator_width": 4, "generated_share": 0.125}), output=folder
    )
    assert torch.equal(state, torch.get_rng_state())
    return result, folder


def test_every_arm_learns_under_equal_steps(taken_home):
    result, _ = taken_home
    assert all(result.score(arm).mean < 25 for arm in get_args(Arm))
    assert {len(found.losses) for arm, found in result.arms.items() if arm != "cutmix-long"} == {5}
    assert len(result.arms["cutmix-long"].losses) > 5 * 3, (
        "the student, two teachers of half the images, and the senior"
    )
    assert len({tuple(found.losses) for found in result.arms.values()}) == len(result.arms)
    assert list(result.sweep) == [0.5]
    assert result.winner is None and "cannot name a winner" in result.finding


def test_the_note_on_the_senior_gives_its_error(taken_home):
    result, folder = taken_home
    held_out = colours().take(prepare(colours(), None, result.config).testing)
    predicted = load_model(str(folder / "teacher.safetensors")).logits(held_out.tensor()).argmax(1).numpy()
    assert any(f"itself gets {np.mean(predicted != held_out.y):.1%} of" in note for note in result.notes)


def test_planted_labels_head_the_list_and_names_stay_text(taken_home):
    ranked = pd.read_csv(taken_home[1] / "suspect-labels.csv")
    shown = np.array(["'=red()", *NAMES[1:]])
    assert list(ranked.planted) == list(ranked.given != shown[ranked.position % 3])
    assert ranked.planted.sum() == 24 and ranked.planted[:24].sum() >= 22
    soft = pd.read_csv(taken_home[1] / "soft-labels.csv").iloc[:, 2:].to_numpy()
    assert soft.sum(1) == pytest.approx(1, abs=1e-3)
    assert np.mean(soft.argmax(1) == colours().y) > 0.9


@pytest.mark.parametrize("name", ["student", "teacher"])
def test_the_networks_open_as_models_and_as_onnx(taken_home, name):
    fresh, model = colours(30, seed=1), load_model(str(taken_home[1] / f"{name}.safetensors"))
    logits = model.logits(fresh.tensor()).numpy()
    assert model.class_names == NAMES and np.mean(logits.argmax(1) == fresh.y) > 0.9
    session = onnxruntime.InferenceSession(taken_home[1] / f"{name}.onnx")
    assert session.run(None, {"input": fresh.tensor().numpy()})[0] == pytest.approx(logits, abs=1e-3)


def test_the_transform_corrects_labels_and_refuses_other_images(taken_home):
    data, everyone = colours(), torch.arange(150)
    transform = PatchesAndLabels.load(taken_home[1] / "transform.npz")
    for images in (data.tensor() - 0.5, data.tensor()[..., :8], torch.tensor(data.x)):
        with pytest.raises(InputError):
            transform(images, everyone)
    assert not torch.equal(transform(data.tensor(), everyone)[0], data.tensor())
    images, targets = transform.eval()(data.tensor(), everyone)
    assert torch.equal(images, data.tensor()) and np.mean(targets.argmax(1).numpy() == data.y) > 0.95
    assert np.load(taken_home[1] / "augmented.npz")["soft_labels"].shape == (150, 3)
    with pytest.raises(InputError, match="not the transform"):
        PatchesAndLabels.load(taken_home[1] / "augmented.npz")


def test_the_improved_label_follows_the_temperature(taken_home):
    labels = taken_home[0].labels
    assert labels.improved_at(0, 1) == pytest.approx(labels.improved[0], abs=2e-3)
    assert labels.improved_at(0, 8).max() < labels.improved[0].max() - 0.02


def test_a_saved_result_reopens_and_draws(taken_home, tmp_path):
    taken_home[0].save(tmp_path / "result.json")
    result = AugmentResult.load(tmp_path / "result.json")
    assert result.summary() == taken_home[0].summary()
    figures = [str(shown.figure) for shown in exhibits(result)]
    assert len(figures) == 7 and "&lt;b&gt;green" in "".join(figures) and "<b>" not in "".join(figures)
    stages = result.patches.stages(0, 1, 0.5, 0.1, 0.1)
    assert np.array_equal(stages["Result"][:, :5, :5], stages["Generated patch"][:, 3:, 3:])
    assert np.array_equal(stages["Result"][:, 5:], stages["Original"][:, 5:])


@pytest.mark.parametrize("target", ["thumbnail", "inpaint"])
def test_generated_patches_beat_a_mean_colour(target):
    config = AugmentConfig(arms=("patches",), repeats=1, epochs=1, width=4, generator_epochs=2, patch_target=target)
    patches = compare_augmentations("sample:fashion-mnist", config=config, limit=200).patches
    assert patches.errors[-1] < 0.8 * patches.fill_error


def test_segmentation_finds_the_defects(tmp_path):
    squares = np.random.default_rng(0).choice(3, (80, 4, 4), p=[0.8, 0.1, 0.1]).astype(np.uint8)
    masks = squares.repeat(8, 1).repeat(8, 2)
    images = np.array([128, 250, 0], np.uint8)[masks][:, None]
    masks[:, 0] = 255
    config = AugmentConfig(arms=("paper", "best"), repeats=1, epochs=10, **QUICK | {"width": 8}, random_weights=True)
    result = compare_augmentations(Dataset(images, masks=masks), config=config, output=tmp_path)
    assert result.score("best").mean > 60, "predicting only background scores 27"
    assert set(result.summary()["arms"]["best"]) == {"miou", "region_iou", "regions_found", "seconds"}
    assert result.labels.mixed(0, 0.3, 2)["Fused"].sum(0)[1:] == pytest.approx(1, abs=0.01)
    assert len(list(exhibits(result))) == 4
    session = onnxruntime.InferenceSession(tmp_path / "student.onnx")
    assert session.run(None, {"input": np.zeros((1, 1, 32, 32), np.float32)})[0].shape == (1, 3, 32, 32)


def test_groups_stay_together_and_test_labels_stay_true():
    data = replace(colours(), groups=np.arange(150) // 5)
    experiment = prepare(data, None, AugmentConfig(label_noise=0.5, teachers=2))
    assert np.array_equal(experiment.labels[experiment.testing], data.y[experiment.testing])
    tasks = teacher_tasks(experiment, 0)
    for unseen in [experiment.testing, *(task.unseen for task in tasks)]:
        assert not set(data.groups[unseen]) & set(np.delete(data.groups, unseen))
    assert sorted(np.concatenate([task.unseen for task in tasks])) == sorted([*experiment.training] * 2)


def test_a_test_set_is_matched_by_class_name():
    test = replace(colours(30), x=colours(30).x // 2, y=2 - colours(30).y, class_names=NAMES[::-1])
    sets = read(Input(colours()), Input(test), AugmentConfig())
    assert np.array_equal(prepare(*sets, AugmentConfig()).labels[150:], colours(30).y)


def test_a_broken_run_resumes_with_the_same_numbers(tmp_path, monkeypatch):
    config = AugmentConfig(arms=("none", "labels"), repeats=2, epochs=1, **QUICK)
    whole = compare_augmentations(colours(45), config=config)

    def interrupt(fraction, message):
        if "No augmentation, repeat 2" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare_augmentations(colours(45), None, config, Progress(interrupt), spread=Spread(checkpoints=tmp_path))
    earlier = sum(Teacher.load(path).seconds for path in tmp_path.glob("teachers-*.json"))
    monkeypatch.setattr(training, "train_teacher", None)
    messages = set()
    progress = Progress(lambda fraction, message: messages.add(message))
    resumed = compare_augmentations(colours(45), None, config, progress, spread=Spread(checkpoints=tmp_path))
    assert not any("repeat 1" in message for message in messages)
    assert resumed.seconds["teachers"] >= earlier > 0, "the first part counts too"
    assert all(resumed.arms[arm].losses == whole.arms[arm].losses for arm in config.arms)


def test_a_pool_of_processes_trains_the_same_students_and_draws_their_curves(monkeypatch):
    config = AugmentConfig(arms=("none", "best"), repeats=2, epochs=2, **QUICK)
    here = compare_augmentations(colours(60), config=config)
    monkeypatch.setattr(training, "FEWEST_POOL_STEPS", 0)
    monkeypatch.setattr(training, "pool_size", lambda *_: 2)
    monkeypatch.setattr(Spread, "_here", None)
    curves = set()
    progress = Progress(on_point=lambda curve, value: curves.add(curve))
    crewed = compare_augmentations(colours(60), config=config, progress=progress)
    for arm in config.arms:
        assert crewed.arms[arm].losses == pytest.approx(here.arms[arm].losses, rel=0.02), "threads round differently"
    assert {"Senior teacher, repeat 2", "Improved recipe, repeat 1"} <= curves


def test_no_network_learns_from_the_test_labels():
    config = AugmentConfig(arms=("best",), repeats=1, epochs=2, **QUICK)
    honest = prepare(colours(60), None, config)
    labels = honest.labels.copy()
    labels[honest.testing] = (labels[honest.testing] + 1) % 3
    runs = [training.Training(each, Spread()).run(Progress()) for each in (honest, replace(honest, labels=labels))]
    first, second = (run.students["best", 0.125][0].weights for run in runs)
    assert first and all(np.array_equal(first[name], second[name]) for name in first)


def test_a_cluster_gives_the_same_numbers():
    distributed = pytest.importorskip("distributed")
    config = AugmentConfig(arms=("paper",), repeats=1, epochs=1, **QUICK)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        spread = compare_augmentations(colours(45), config=config, spread=Spread(cluster.scheduler_address))
    assert spread.arms["paper"].losses == compare_augmentations(colours(45), config=config).arms["paper"].losses


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (replace(colours(), y=None), {}, "no labels"),
        (replace(colours(), y=np.zeros(150, int)), {}, "same label"),
        (colours(12), {}, "at least 25"),
        (replace(colours(), x=colours().x[..., :8]), {}, "image-size"),
        (replace(colours(), groups=np.arange(150) % 3), {}, "only 3 unrelated"),
        (colours(), {"task": "segmentation"}, "no masks"),
        (colours(), {"network": "deeplabv3+"}, "not a network for classification"),
        (Dataset(np.zeros((40, 3), np.float32), np.arange(40) % 2), {}, "is a table"),
        ("sample:augmentation/synthetic-parts", {"label_noise": 0.1}, "only for classification"),
    ],
)
def test_unusable_input_is_refused_by_name(data, settings, message):
    with pytest.raises(InputError, match=message):
        compare_augmentations(data, config=AugmentConfig(**settings))


def test_the_command_prints_each_arms_errors():
    arguments = "augment sample:fashion-mnist --arms none,cutout --repeats 2 --epochs 1 --limit 60 --json"
    done = subprocess.run([sys.executable, "-m", "dashboard.cli.main", *arguments.split()], capture_output=True)
    arms = json.loads(done.stdout)["arms"]
    assert {arm: len(found["top1_error"]) for arm, found in arms.items()} == {"none": 2, "cutout": 2}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cpu_and_gpu_agree():
    data = load_data("sample:fashion-mnist", limit=2000)
    configs = (AugmentConfig(arms=("best",), repeats=2, device=device) for device in ("cpu", "cuda"))
    cpu, gpu = (compare_augmentations(data, config=config).score("best").mean for config in configs)
    assert gpu == pytest.approx(cpu, abs=3)
