import pickle
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto
from onnxruntime.quantization import QuantFormat, quantize_dynamic, quantize_static
from torch import nn
from torchvision import models

from core.base.errors import InputError
from core.base.files import watching_inputs
from core.data.crop import Crop
from core.models.load import load_model
from core.models.onnx import operators, program
from core.models.onnx.export import export_onnx
from core.models.options import ModelOptions
from core.models.pairing import load_pair
from core.training.networks import Blueprint, Quantise, build_network
from tests.models.support import (
    assert_behaves_like,
    gradient,
    graph_file,
    node,
    noise,
    seeded,
    small_cnn,
    traced,
)

WEIGHT = noise(4, 3).numpy() - 0.5


def lively(build):
    """With no layer left at the zeros or ones that would hide a mistake."""

    def shaken():
        network = build()
        for tensor in network.state_dict().values():
            if tensor.is_floating_point():
                tensor += 0.1 * (torch.rand_like(tensor) - 0.5)
        return network

    return seeded(shaken)


def mobile():
    config = models.mobilenetv3.InvertedResidualConfig
    blocks = [config(8, 3, 16, 8, True, "HS", 2, 1, 1.0), config(8, 5, 16, 8, True, "RE", 1, 1, 1.0)]
    return models.MobileNetV3(blocks, 16, 5)


FAMILIES = {
    "resnet": lambda: nn.Sequential(
        nn.Conv2d(3, 8, 3, 2), models.resnet.BasicBlock(8, 8), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)
    ),
    "mobilenet": mobile,
    "efficientnet": lambda: models.EfficientNet([models.efficientnet.MBConvConfig(2, 3, 1, 8, 8, 2)], 0, num_classes=5),
    "densenet": lambda: models.DenseNet(4, (2,), 8, num_classes=5),
    "convnext": lambda: models.ConvNeXt([models.convnext.CNBlockConfig(8, None, 2)], num_classes=5),
    "vit": lambda: models.VisionTransformer(16, 4, 1, 2, 16, 32, num_classes=5),
    "swin": lambda: models.SwinTransformer([2, 2], 8, [2], [2], [4, 4], num_classes=5),
    "mlp": lambda: nn.Sequential(
        nn.Flatten(), nn.Linear(768, 8), nn.BatchNorm1d(8), nn.PReLU(8), nn.Linear(8, 8), nn.ELU(), nn.Linear(8, 5)
    ),
}


@pytest.mark.parametrize(("batch", "opset"), [(1, 14), (4, 20)])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_exported_network_comes_back_the_same(tmp_path, family, batch, opset):
    network = lively(FAMILIES[family])
    model = load_model(traced(network, (3, 16, 16), tmp_path / "m.onnx", batch, opset))
    assert_behaves_like(model, network, (3, 16, 16))


def test_what_the_exporter_took_apart_is_joined_again(tmp_path):
    network = lively(
        lambda: nn.Sequential(
            nn.Linear(4, 8), nn.BatchNorm1d(8), nn.SiLU(), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3)
        )
    )
    steps = load_model(traced(network, (4,), tmp_path / "m.onnx", opset=13)).network.inner.steps
    assert [step.operator for step in steps] == ["Linear", "Swish", "LayerNormalization", "Gelu", "Linear"]


@given(
    operator=st.sampled_from(["Conv", "MaxPool", "AveragePool"]),
    kernel=st.integers(2, 3),
    stride=st.integers(1, 2),
    side=st.integers(5, 6),
    padding=st.sampled_from(["SAME_UPPER", "SAME_LOWER", "VALID"])
    | st.lists(st.integers(0, 1), min_size=4, max_size=4),
)
def test_windows_agree_with_onnxruntime_however_they_are_padded(
    tmp_path_factory, operator, kernel, stride, side, padding
):
    window = {
        "kernel_shape": [kernel] * 2,
        "strides": [stride] * 2,
        "auto_pad" if isinstance(padding, str) else "pads": padding,
    }
    nodes = [node(operator, "x w" if operator == "Conv" else "x", "h", **window), node("Flatten", "h")]
    path = graph_file(
        tmp_path_factory.mktemp("onnx") / "m.onnx", nodes, [1, 3, side, side], w=noise(2, 3, kernel, kernel)
    )
    assert load_model(path).input_shape == (3, side, side)


@given(start=st.integers(-9, 9), end=st.integers(-9, 9), step=st.integers(-3, 3).filter(bool))
def test_slices_are_pythons(start, end, step):
    found = operators.OPERATORS["Slice"](torch.arange(7), starts=[start], ends=[end], steps=[step])
    assert found.tolist() == list(range(7))[start:end:step]


def test_channels_last_bytes_are_fed_from_ordinary_images(tmp_path):
    weight = noise(75, 3)
    nodes = [node("Cast", "x", "f", to=TensorProto.FLOAT), node("Flatten", "f", "h"), node("MatMul", "h w")]
    model = load_model(graph_file(tmp_path / "m.onnx", nodes, ["n", 5, 5, 3], kind=TensorProto.UINT8, w=weight))
    assert_behaves_like(model, lambda x: 255 * x.permute(0, 2, 3, 1).flatten(1) @ weight, (3, 5, 5))


def test_free_sizes_come_from_the_data_or_are_asked_for(tmp_path):
    path = graph_file(tmp_path / "m.onnx", [node("GlobalAveragePool", "x")], ["n", 3, "h", "w"])
    assert load_model(path, data_shape=(1, 7, 9)).input_shape == (3, 7, 9)
    with pytest.raises(InputError, match="--input-shape"):
        load_model(path)


@pytest.mark.parametrize("squash", ["Softmax", "LogSoftmax"])
def test_logits_are_taken_from_before_a_saturated_softmax(tmp_path, squash):
    nodes = [node("MatMul", "x w", "h"), node(squash, "h", "p"), node("ArgMax", "p", "label", axis=1)]
    model = load_model(graph_file(tmp_path / "m.onnx", nodes, ["n", 4], outputs=("label", "p"), w=1e4 * WEIGHT))
    assert_behaves_like(model, lambda x: x @ torch.tensor(1e4 * WEIGHT), (4,))


def test_one_sigmoid_output_is_two_classes(tmp_path):
    nodes = [node("MatMul", "x w", "h"), node("Sigmoid", "h")]
    model = load_model(graph_file(tmp_path / "m.onnx", nodes, ["n", 4], w=WEIGHT[:, 0]))
    x = noise(6, 4)
    torch.testing.assert_close(model(x).softmax(1)[:, 1], (x @ torch.tensor(WEIGHT[:, 0])).sigmoid())


def test_a_scikit_learn_pipeline_keeps_its_probabilities_and_labels(tmp_path):
    ml, w = {"domain": "ai.onnx.ml"}, WEIGHT[:, 0]
    labels = {"classlabels_strings": ["no", "yes"]}
    linear = {"coefficients": [*-w, *w], "intercepts": [-0.5, 0.5], "post_transform": "LOGISTIC"}
    nodes = [
        node("Scaler", "x", "s", offset=[1.0] * 4, scale=[2.0] * 4, **ml),
        node("LinearClassifier", "s", "label p", **linear, **labels, **ml),
        node("Normalizer", "p", "n", norm="L1", **ml),
        node("ZipMap", "n", "probability", **labels, **ml),
    ]
    model = load_model(graph_file(tmp_path / "m.onnx", nodes, ["n", 4], outputs=("label", "probability")))
    x = noise(6, 4)
    assert model.class_names == ("no", "yes")
    torch.testing.assert_close(model(x).softmax(1)[:, 1], (2 * (x - 1) @ torch.tensor(w) + 0.5).sigmoid())


@pytest.mark.parametrize("step", [["Round"], ["Floor"], ["Sign"], ["Greater"], ["QuantizeLinear", "DequantizeLinear"]])
def test_a_model_that_hides_its_gradients_loads_with_gradients_of_zero(tmp_path, step):
    first = node(step[0], "x s" if step[0] in ("Greater", "QuantizeLinear") else "x", "q")
    second = node(step[1], "q s", "h") if step[1:] else node("Cast", "q", "h", to=TensorProto.FLOAT)
    model = load_model(graph_file(tmp_path / "m.onnx", [first, second, node("MatMul", "h w")], [1, 4], w=WEIGHT, s=0.1))
    assert not gradient(model, noise(3, 4)).any()


def test_dynamic_quantisation_does_not_let_inputs_affect_each_other(tmp_path):
    quantize_dynamic(traced(small_cnn(), (3, 8, 8), tmp_path / "m.onnx"), tmp_path / "q.onnx")
    model, x = load_model(tmp_path / "q.onnx"), noise(2, 3, 8, 8)
    torch.testing.assert_close(model(torch.cat([x, 100 * x]))[:2], model(x))
    torch.testing.assert_close(model(x), small_cnn()(x), atol=0.02, rtol=0)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_a_statically_quantised_network_stays_near_the_original(tmp_path, form):
    network, x = lively(FAMILIES["resnet"]), noise(8, 3, 16, 16)
    name = onnx.load(traced(network, (3, 16, 16), tmp_path / "m.onnx")).graph.input[0].name
    examples = iter({name: one[None].numpy()} for one in x)
    reader = SimpleNamespace(get_next=lambda: next(examples, None))
    quantize_static(tmp_path / "m.onnx", tmp_path / "q.onnx", reader, form, per_channel=True)
    torch.testing.assert_close(load_model(tmp_path / "q.onnx")(x), network(x), atol=0.02, rtol=0)


def test_blocks_move_between_depth_and_space_as_in_onnxruntime(tmp_path):
    for operator in ("DepthToSpace", "SpaceToDepth"):
        nodes = [node("Concat", "x x x x", "c", axis=1), node(operator, "c", "h", blocksize=2), node("Flatten", "h")]
        assert len(load_model(graph_file(tmp_path / "m.onnx", nodes, [1, 3, 6, 6])).class_names) == 432


def test_a_conversion_that_disagrees_gives_way_to_onnxruntime(tmp_path, monkeypatch):
    monkeypatch.setitem(program._FUNCTIONS, "Tanh", torch.sigmoid)
    model, x = load_model(graph_file(tmp_path / "m.onnx", [node("Tanh", "x")], [1, 4])), noise(3, 4) + 1
    assert not model.has_gradients and "answers differently" in model.notes[0]
    torch.testing.assert_close(model(x), x.tanh())


def test_a_conversion_is_checked_on_the_data_too(tmp_path, monkeypatch):
    """Noise never holds the code for a gap."""
    monkeypatch.setitem(program._FUNCTIONS, "Imputer", lambda x, values, **_: x + 0)
    imputer = node("Imputer", "x", imputed_value_floats=[5.0], replaced_value_float=-9.0, domain="ai.onnx.ml")
    path, rows = graph_file(tmp_path / "m.onnx", [imputer], ["n", 2]), np.float32([[-9, 1], [1, -9]] * 5)
    assert load_model(path).has_gradients
    model, data = load_pair(path, rows)
    assert not model.has_gradients and model(data.tensor())[:2].tolist() == [[5, 1], [1, 5]]


def test_an_operator_without_a_pytorch_form_runs_in_onnxruntime(tmp_path):
    nodes = [node("MatMul", "x w", "h"), node("Sinh", "h")]
    model, x = load_model(graph_file(tmp_path / "m.onnx", nodes, [2, 4], w=WEIGHT)), noise(5, 4)
    assert "Sinh" in model.notes[0] and not gradient(model, x).any()
    for copy in (model, pickle.loads(pickle.dumps(model))):
        torch.testing.assert_close(copy(x), (x @ torch.tensor(WEIGHT)).sinh())
    other = load_model(graph_file(tmp_path / "other.onnx", nodes, [2, 4], w=2 * WEIGHT))
    assert model.fingerprint() != other.fingerprint()


@pytest.mark.parametrize(("operator", "domain"), [("Loop", ""), ("EPContext", "com.microsoft"), ("Relu", "mine")])
def test_operators_that_could_run_for_ever_or_read_files_are_refused(tmp_path, operator, domain):
    with pytest.raises(InputError, match=f"not supported: {operator}"):
        load_model(graph_file(tmp_path / "m.onnx", [node(operator, "x", domain=domain)], [1, 4]))


@pytest.mark.parametrize(
    "entry",
    [
        {"names": "{0: 'ant', 1: 'bee', 2: 'cat'}"},
        {"labels": "ant,bee,cat"},
        {"classes": "ant\nbee\ncat\n"},
        {"id2label": '{"2": "cat", "0": "ant", "1": "bee"}'},
    ],
)
def test_class_names_are_read_from_the_metadata(tmp_path, entry):
    for outputs in (3, 2):
        proto = onnx.load(graph_file(tmp_path / "m.onnx", [node("MatMul", "x w")], [1, 4], w=WEIGHT[:, :outputs]))
        onnx.helper.set_model_props(proto, entry)
        onnx.save(proto, tmp_path / "m.onnx")
        model = load_model(tmp_path / "m.onnx")
        assert model.class_names == ("ant", "bee", "cat") if outputs == 3 else "names 3 classes" in model.notes[0]


@pytest.fixture
def split_file(tmp_path):
    proto = onnx.load(traced(small_cnn(), (3, 8, 8), tmp_path / "whole.onnx"))
    (tmp_path / "split").mkdir()
    onnx.save(proto, tmp_path / "split/m.onnx", save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    return tmp_path / "split/m.onnx"


def test_external_weights_are_read_from_beside_the_file(split_file):
    weights, located = split_file.with_suffix(".onnx.data"), []
    with watching_inputs(located.append):
        assert_behaves_like(load_model(split_file.parent), small_cnn(), (3, 8, 8))
    assert weights in located
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(InputError, match="cut short"):
        load_model(split_file)
    weights.unlink()
    with pytest.raises(InputError, match=r"keeps its weights in m\.onnx\.data"):
        load_model(split_file)


def test_external_weights_are_not_read_from_elsewhere(split_file, tmp_path):
    elsewhere = split_file.with_suffix(".onnx.data").rename(tmp_path / "private.data")
    proto = onnx.load(split_file, load_external_data=False)
    for location in ("../private.data", str(elsewhere)):
        for stored in proto.graph.initializer:
            stored.external_data[0].value = location
        split_file.write_bytes(proto.SerializeToString())
        with pytest.raises(InputError, match="outside its own folder"):
            load_model(split_file)


def test_an_exported_classifier_keeps_its_preprocessing_and_names(tmp_path):
    network = nn.Sequential(Quantise(16), small_cnn())
    model = load_model(network, ModelOptions(input_shape=(3, 8, 8), mean=(0.4,), std=(0.2,), transpose=True))
    model = model.replace(class_names="abcde", crop=Crop(fraction=0.9))
    export_onnx(model, tmp_path / "m.onnx")
    again, x = load_model(tmp_path / "m.onnx"), noise(7, 3, 8, 8)
    assert (again.class_names, again.preprocessing_known, again.crop) == (model.class_names, True, model.crop)
    assert [file.name for file in tmp_path.iterdir()] == ["m.onnx"]
    torch.testing.assert_close(again(x), model(x))


def test_a_segmenter_is_exported_for_any_batch_but_is_no_classifier(tmp_path):
    import onnxruntime

    network = build_network(Blueprint(architecture="unet", input_shape=(1, 16, 16), classes=2, width=2)).eval()
    export_onnx(network, tmp_path / "m.onnx", (1, 16, 16))
    x = noise(3, 1, 16, 16)
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"input": x.numpy()})[0]
    np.testing.assert_allclose(found, network(x).detach(), atol=1e-5)
    with pytest.raises(InputError, match="not a score for each class"):
        load_model(tmp_path / "m.onnx")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_gpu_agrees_with_the_cpu(tmp_path, family):
    model, x = load_model(traced(lively(FAMILIES[family]), (3, 16, 16), tmp_path / "m.onnx")), noise(4, 3, 16, 16)
    expected = model(x)
    torch.testing.assert_close(model.cuda()(x.cuda()).cpu(), expected, atol=1e-2, rtol=1e-2)
