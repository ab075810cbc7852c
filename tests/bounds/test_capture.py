"""Every format gives the same proof, and what cannot be proved is refused with a reason."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from core.bounds import memory
from core.bounds.api import NoProof, Prover
from core.models.adapters import AnyBatch
from core.models.classifier import Classifier
from core.models.load import load_model
from core.models.onnx.export import export_onnx
from core.models.options import ModelOptions
from tests.bounds.networks import NETWORKS, SHAPE, Net, chain, classifier, conv, images, network


def radius(source, x=images(1), **options):
    model = load_model(source, ModelOptions(**options), data_shape=SHAPE)
    return float(Prover(model).radii(x, model.logits(x).argmax(1), "inf"))


def mixed():
    return chain(conv(), nn.BatchNorm2d(4), nn.PReLU(4), nn.MaxPool2d(2), conv(4, 4, 2), nn.SiLU())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["onnx", "pt2", "ts"])
def test_files_give_the_modules_radius(tmp_path, suffix):
    module, path = network(mixed), tmp_path / f"model.{suffix}"
    if suffix == "onnx":
        export_onnx(module, path, SHAPE)
    elif suffix == "pt2":
        torch.export.save(torch.export.export(module, (images(1),)), path)
    else:
        torch.jit.trace(module, images(1)).save(path)
    assert 0 < radius(path, trust=True) == pytest.approx(radius(module), rel=0.02)


@pytest.mark.parametrize("size", [1, 2])
def test_a_fixed_batch_size_changes_nothing(size):
    module = network(NETWORKS["pools"])
    assert radius(Classifier(AnyBatch(module, size), SHAPE, "abc")) == pytest.approx(radius(module), rel=0.02)


@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1)], ids=str)
def test_a_final_softmax_changes_nothing(ending):
    module = network(NETWORKS["dense"])
    assert radius(nn.Sequential(module, ending)) == pytest.approx(radius(module), rel=1e-3)
    assert radius(Classifier(nn.Sequential(module, ending), SHAPE, "abc")) == pytest.approx(radius(module), rel=1e-3)


def test_preprocessing_is_part_of_the_proof():
    module, x = network(NETWORKS["dense"]), images(1)
    reordered = radius(module, x.flip(1).transpose(2, 3), bgr=True, transpose=True)
    assert reordered == pytest.approx(radius(module, x), rel=1e-3)


def swallowing(own, x):
    try:
        return x if x.sum() > 1e9 else -x
    except Exception:
        return -x


REFUSED = {
    "branch": (lambda own, x: x if x.sum() > 1e9 else -x, "depend on the values"),
    "swallowed": (swallowing, "depend on the values"),
    "list": (lambda own, x: x * (max(x.flatten().tolist()) < 9), "depend on the values"),
    "numpy": (lambda own, x: x * float(x.detach().numpy().max() < 9), "depend on the values"),
    "mask": (lambda own, x: x * (len(x[x > 9]) + 1), "depend on the values"),
    "noise": (lambda own, x: x + 1e-9 * torch.randn_like(x), "random"),
    "dropout": (lambda own, x: F.dropout(x, 1e-9), "random"),
    "round": (lambda own, x: x + ((x * 255).round() / 255 - x).detach(), "rounding"),
    "half": (lambda own, x: x.half().float(), "rounding"),
    "threshold": (lambda own, x: torch.where(x > 9, -x, x), "threshold"),
    "softmax": (lambda own, x: x.softmax(1), "softmax"),
    "layer norm": (lambda own, x: F.layer_norm(x, (8,)), "layer normalisation"),
    "batch statistics": (lambda own, x: F.instance_norm(x), "statistics"),
    "attention": (lambda own, x: x @ x, "attention"),
    "unknown": (lambda own, x: x.sin(), "“sin”"),
    "written out": (lambda own, x: torch.sin(x.detach(), out=torch.empty_like(x)), "“sin”"),
    "batch": (lambda own, x: x - x.mean(0), "do not reproduce"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_say_why(name):
    steps, reason = REFUSED[name]
    with pytest.raises(NoProof, match=reason):
        Prover(classifier(lambda: Net(steps)))


def test_unknown_steps_that_the_logits_do_not_need_are_harmless():
    assert radius(network(lambda: Net(lambda own, x: (x.sin().round(), x)[1]))) > 0


def test_a_model_that_is_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_NEURONS", 500)
    with pytest.raises(NoProof, match="too large"):
        Prover(classifier(NETWORKS["pools"]))


def test_a_deep_network_costs_minutes():
    layers = [layer for _ in range(18) for layer in (conv(32, 32, padding=1), nn.ReLU())]
    deep = nn.Sequential(conv(3, 32, padding=1), *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 3))
    assert Prover(Classifier(deep, (3, 16, 16), "abc").eval()).cost("inf") / 2e10 > 60


def test_the_samples_cost_in_the_order_of_their_work():
    mlp, cnn = (Prover(load_model(f"sample:{name}")).cost("inf") for name in ("mlp", "cnn"))
    assert mlp < cnn / 5
    assert 0.5 < cnn / 2e10 < 1
    with pytest.raises(NoProof, match="rounding"):
        Prover(load_model("sample:cnn-masked"))
