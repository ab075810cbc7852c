"""What netassay does about a GPU's rounding, its memory, and a card or a model that will not work with it."""

from inspect import isfunction, signature
from pkgutil import resolve_name

import numpy as np
import pytest
import torch

import core
from core.attacks.passes import chunk_rows
from core.base.devices import choose_device, falling_back_to_cpu
from core.base.seeds import borrowed_global_seed
from core.robustness import api
from core.runs.workspace import Workspace
from dashboard.cli.main import COMMANDS
from dashboard.shared.options import options_of
from tests.support.command import QUICK, as_json, netassay
from tests.support.models import linear_model, rows
from tests.support.pretend_gpu import NAME, pretend_gpu

SMALL = {"batches": 4, "batch_size": 4, "proof": "never"}


def test_the_pretend_gpu_refuses_what_a_real_one_does():
    with pretend_gpu():
        there, here = torch.ones(2, device="cuda"), torch.ones(2)
        assert (there * here.sum()).is_cuda and not there.cpu().is_cuda
        for mistake in (there.numpy, lambda: there + here, lambda: there.normal_(generator=torch.Generator())):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()


def test_examples_and_proofs_never_meet_tf32():
    model, data = core.load_pair("sample:cnn", "sample:fashion-mnist", part="test", limit=3)
    with pretend_gpu() as gpu:
        inputs = core.assess_robustness(model, data, core.RobustnessConfig(**SMALL)).inputs
        core.assess_robustness(model, data.take(slice(1)), core.RobustnessConfig(eps=(0.01,), proof="always"))
        assert gpu.tf32_convolutions == 0
        torch.conv2d(torch.ones(1, 8, 3, 3, device="cuda"), torch.ones(8, 8, 3, 3, device="cuda"))
        assert gpu.tf32_convolutions == 1
    answers = model.logits(torch.tensor(np.stack([item.adversarial for item in inputs]))).argmax(1).tolist()
    assert all(answer != item.predicted for answer, item in zip(answers, inputs, strict=True))


def test_a_larger_model_gets_smaller_chunks_on_a_gpu():
    """At most 2³⁰ values, 4 GiB, are kept for a chunk's backward pass."""

    def chunk(width):
        network = torch.nn.Sequential(torch.nn.Conv2d(3, width, 1), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1))
        with pretend_gpu():
            model = core.Classifier(network, (3, 224, 224), list(map(str, range(width)))).requires_grad_(False).cuda()
            return chunk_rows(model, torch.zeros(1, 3, 224, 224, device="cuda"))

    for width in (8, 128):
        assert 2**27 < chunk(width) * width * 224**2 <= 2**30


class Wide(torch.nn.Module):
    """Holds 10,000 values for each of an input's logits."""

    def __init__(self):
        super().__init__()
        self.inner = linear_model().network

    def forward(self, x):
        return self.inner(x)[..., None].repeat(1, 1, 10_000).amax(2)


class TiedToTheCpu(Wide):
    def forward(self, x):
        return self.inner(x * torch.ones(12))


def assess(network, **settings):
    config = core.RobustnessConfig(**SMALL, units="raw", **settings)
    return core.assess_robustness(core.Classifier(network, (12,), list("abcd")), core.Dataset(rows(6)), config)


@pytest.mark.parametrize(
    ("network", "card", "reason"),
    [(TiedToTheCpu, {}, "same device"), (Wide, {"most_values": 40}, "too little free memory")],
)
def test_auto_takes_the_cpu_for_a_model_that_cannot_move(network, card, reason):
    with pretend_gpu(**card):
        result = assess(network(), eps=(0.0,))
        with pytest.raises(RuntimeError):
            assess(network(), eps=(0.0,), device="cuda")
    assert result.device == "CPU"
    assert "The CPU was used" in result.notes[0] and reason in result.notes[0]


@pytest.mark.parametrize("words", [QUICK, ["model", "sample:mlp"]], ids=lambda words: words[0])
def test_auto_takes_the_cpu_beside_a_card_that_is_too_old(words, capsys):
    with pretend_gpu(too_old=True):
        printed = as_json(capsys, *words)
        status, _, said = netassay(capsys, *words, "--device", "cuda")
    assert printed.get("device", "CPU") == "CPU"
    assert "does not support the card" in printed["notes"][0]
    assert status == 2 and "--device cpu" in said


def test_every_method_falls_back_in_that_way():
    public = [getattr(core, name) for name in core.__all__]
    methods = [each for each in public if isfunction(each) and {"config", "spread"} <= set(signature(each).parameters)]
    wrapper = falling_back_to_cpu(lambda config: None).__code__
    assert methods
    assert [method.__name__ for method in methods if method.__code__ is not wrapper] == ["check_data"]


def test_a_check_falls_back_by_itself_since_it_may_never_import_pytorch(tiny_encoder):
    images = np.random.default_rng(0).integers(0, 255, (20, 3, 16, 16), np.uint8)
    with pretend_gpu(too_old=True):
        result = core.check_data(images, core.CheckConfig(features="pretrained", encoder=tiny_encoder))
    assert result.device == "CPU"
    assert any("does not support the card" in note for note in result.notes)


def test_a_fault_that_is_not_the_gpus_is_not_tried_again(monkeypatch):
    calls = []
    monkeypatch.setattr(api, "score_group", lambda *_: calls.append(1) or torch.ones(2) @ torch.ones(3))
    with pretend_gpu(), pytest.raises(RuntimeError):
        assess(Wide())
    assert calls == [1]


def test_every_command_that_can_use_a_gpu_takes_a_device():
    flags = {
        name: [option.name for option in options_of(resolve_name(entry.target))] for name, entry in COMMANDS.items()
    }
    assert {name for name in flags if "device" not in flags[name]} == {"dashboard", "split", "runs", "resume", "report"}


def test_a_gpu_is_seeded_from_its_first_use_and_left_alone_by_the_cpu():
    with pretend_gpu() as gpu:
        for device in ("cpu", "auto"):
            assert not gpu.initialised
            choose_device(device)
            with borrowed_global_seed(7):
                pass
    assert gpu.seeds == [7]


def test_a_run_resumed_on_the_other_device_has_each_input_once(home, capsys, monkeypatch):
    """A GPU takes larger groups, so the CPU's finished pieces are of no use to it."""
    monkeypatch.setattr(api, "_group_size", lambda values, config, device: 3 if device == "cuda" else 2)
    score_group, groups = api.score_group, []

    def stop_at_the_second(models, group, progress):
        groups.append(len(group[0]))
        if len(groups) == 2:
            raise KeyboardInterrupt
        return score_group(models, group, progress)

    monkeypatch.setattr(api, "score_group", stop_at_the_second)
    assert netassay(capsys, *QUICK, "--limit", 5, "--proof", "never")[0] == 130
    with pretend_gpu():
        resumed = as_json(capsys, "resume", Workspace(home).runs()[0].id)
    assert (resumed["device"], groups) == (NAME, [2, 2, 3, 2])
    assert len({item["position"] for item in resumed["inputs"]}) == len(resumed["inputs"]) == 5


def test_photographs_go_through_a_model_together_and_fewer_at_a_time_where_memory_is_short():
    sizes = []
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    network.register_forward_hook(lambda module, given, answer: sizes.append(len(answer)))
    model, x = core.Classifier(network, (3, 224, 224), list("abc")), torch.rand(20, 3, 224, 224)
    expected = model.logits(x)
    assert sizes == [8, 8, 4]
    for fitting, passes in ((20, [20]), (15, [13, 7])):
        sizes.clear()
        with pretend_gpu(most_values=fitting * x[0].numel()):
            torch.testing.assert_close(model.replace().cuda().logits(x), expected)
        assert sizes == passes
