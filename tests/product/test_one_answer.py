"""Paths, loaded objects, the command line and a page's request give one answer, for every method."""

import json
import shlex
from collections import Counter
from contextlib import redirect_stdout
from inspect import signature
from io import StringIO
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import core
from core.anomaly.request import AnomalyRequest
from core.augmentation.request import AugmentRequest
from core.base.exports import to_json
from core.ownership.request import OwnershipRequest, Sets
from core.robustness.request import RobustnessRequest
from core.runs.execute import execute
from core.runs.workspace import Workspace
from dashboard.cli.main import main
from dashboard.shared.command_line import command_line
from tests.support.files import noise, save_image

few = settings(max_examples=2, phases=[Phase.generate])
seeds = st.integers(0, 999)
class_names = st.sampled_from([("cat", "ant", "Bee"), ("1", "2", "3"), ("2019", "2020", "2021")])


def answer(summary):
    """Without what differs from one run to the next."""

    def without_times(fields):
        return {name: value for name, value in fields.items() if name not in ("seconds", "run", "files")}

    return json.loads(to_json(summary), object_hook=without_times)


def assert_one_answer(folder, request, by_paths, by_objects):
    printed = StringIO()
    with redirect_stdout(printed):
        assert main([*shlex.split(command_line(request))[1:], "--json"]) == 0
    with mock.patch("builtins.open", side_effect=open) as opening:
        from_page = execute(Workspace(folder / ".runs").new_run(request))
    opened = Counter(str(call.args[0]) for call in opening.call_args_list)
    data_files = [
        str(path) for path in folder.rglob("*") if path.suffix in (".csv", ".png") and ".runs" not in path.parts
    ]
    assert max(opened[path] for path in data_files) == 1
    expected = answer(by_paths.summary())
    assert answer(json.loads(printed.getvalue())) == expected
    assert answer(from_page.summary()) == expected
    assert from_page.reading == by_paths.reading != core.Reading()
    # Objects that were loaded apart have notes of their own on that.
    assert answer(by_objects.summary()) | {"notes": []} == expected | {"notes": []}


def photographs(folder, names, seed, counts):
    """Of mixed sizes, with a class's shade in its pixels, and spelled in capitals in the test part."""
    random = np.random.default_rng(seed)
    for part, count in counts.items():
        for shade, name in enumerate(names):
            for number in range(count):
                pixels = noise(random.integers(2**32), (*random.integers(18, 30, 2), 3)) // 4 + 60 * shade
                save_image(folder / part / (name.upper() if part == "test" else name) / f"p{number}.png", pixels)
    return str(folder)


def rows(count, names, seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=count)
    frame = pd.DataFrame((random.normal(size=(count, 3)) + 2 * np.eye(3)[y]).round(3) + 9, columns=["a", "b", "c"])
    return frame.assign(town=random.choice(["Paris", "Oslo"], count), label=np.array(names)[y])


def two_tables(folder, names, seed):
    """The second as another program would save it."""
    first, second = rows(60, names, seed), rows(60, names, seed + 1)
    first.assign(a=first.a.map("{} kg".format)).to_csv(folder / "first.csv", index=False)
    second = second.assign(a=(second.a * 1000).round().map("{:.0f} g".format), town=second.town.str.upper())
    second.iloc[:, ::-1].to_csv(folder / "second.csv", index=False, sep=";", decimal=",")
    return str(folder / "first.csv"), str(folder / "second.csv")


def saved_network(path, shape, seed):
    torch.manual_seed(seed)
    core.export_onnx(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(np.prod(shape), 3)), path, shape)
    return str(path)


@pytest.mark.parametrize(
    "name",
    [
        "assess_robustness",
        "infer_ownership",
        "run_theft_lab",
        "detect_anomalies",
        "compare_augmentations",
        "check_data",
    ],
)
def test_every_method_has_one_shape(name):
    parameters = signature(getattr(core, name)).parameters.values()
    assert [one.name for one in parameters if one.kind != one.KEYWORD_ONLY][-2:] == ["config", "progress"]
    keywords = [one.name for one in parameters if one.kind == one.KEYWORD_ONLY]
    assert keywords[:4] == ["data_options", "model_options", "output", "spread"]


@few
@given(seeds, class_names)
def test_robustness(tmp_path_factory, seed, names):
    folder = tmp_path_factory.mktemp("case")
    data = photographs(folder / "photos", names, seed, {"train": 1, "test": 2})
    model = saved_network(folder / "m.onnx", (3, 8, 8), seed)
    config = core.RobustnessConfig(batches=4, batch_size=4, seed=seed)
    by_paths = core.assess_robustness(model, data, config, limit=3)
    by_objects = core.assess_robustness(core.load_model(model), core.load_data(data, part="test"), config, limit=3)
    assert all(item.name.startswith("test/") for item in by_paths.inputs)
    assert_one_answer(folder, RobustnessRequest(model=model, data=data, limit=3, config=config), by_paths, by_objects)
    paired = core.assess_robustness(*core.load_pair(model, data, part="test"), config, limit=3)
    assert answer(paired.summary()) == answer(by_paths.summary())


@few
@given(seeds, class_names)
def test_ownership(tmp_path_factory, seed, names):
    folder = tmp_path_factory.mktemp("case")
    private, public = two_tables(folder, names, seed)
    model, config = saved_network(folder / "m.onnx", (3,), seed), core.OwnershipConfig(seed=seed)
    by_paths = core.infer_ownership(model, private, public, config)
    loaded = core.load_model(model), core.load_data(private), core.load_data(public)
    request = OwnershipRequest(suspects=(model,), sets=Sets(private=private, public=public), config=config)
    assert_one_answer(folder, request, by_paths, core.infer_ownership(*loaded, config))


@few
@given(seeds, st.booleans())
def test_anomalies(tmp_path_factory, seed, with_images):
    folder = tmp_path_factory.mktemp("case")
    if with_images:
        photographs(folder, ["good", "bad"], seed, {"train": 10, "test": 3})
        normal, new, load = str(folder / "train"), str(folder / "test"), core.load_data
    else:
        (normal, new), load = two_tables(folder, ("ok", "ok", "bad"), seed), core.load_table
    config = core.AnomalyConfig(steps=3, baselines=False, seed=seed)
    by_paths, by_objects = (
        core.detect_anomalies(normal, new, config),
        core.detect_anomalies(load(normal), load(new), config),
    )
    assert_one_answer(folder, AnomalyRequest(data=normal, test=new, config=config), by_paths, by_objects)


@few
@given(seeds, class_names)
def test_augmentation(tmp_path_factory, seed, names):
    folder = tmp_path_factory.mktemp("case")
    photographs(folder, names, seed, {"train": 9, "test": 2})
    data, test = str(folder / "train"), str(folder / "test")
    config = core.AugmentConfig(arms=("none",), repeats=1, epochs=1, width=4, seed=seed)
    by_paths = core.compare_augmentations(data, test, config)
    by_objects = core.compare_augmentations(core.load_data(data), core.load_data(test), config)
    assert sorted(by_paths.class_names) == sorted(names)
    assert_one_answer(folder, AugmentRequest(data=data, test=test, config=config), by_paths, by_objects)
