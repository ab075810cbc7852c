import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from torch import nn

from core import RobustnessConfig, assess_robustness, export_onnx
from core.base.errors import InputError
from core.data.dataset import Dataset
from core.data.load import load_data
from core.models import imagenet
from core.models.card import model_card
from core.models.check import check_preprocessing, is_clear_gain
from core.models.classifier import Classifier
from core.models.load import load_model
from core.models.options import ModelOptions
from core.models.pairing import load_pair, match_data
from core.models.preprocessing import IMAGENET, Preprocessing
from core.models.pytorch import architectures
from core.robustness.request import RobustnessRequest
from dashboard.cli.main import main
from dashboard.shared.command_line import command_line


@pytest.fixture(scope="module")
def fashion():
    return load_data("sample:fashion-mnist", part="test", limit=600)


class Expecting(nn.Module):
    """The sample MLP as if it had been trained on (x − mean) / std, perhaps transposed."""

    def __init__(self, mean=0.0, std=1.0, transposed=False):
        super().__init__()
        self.sample, self.undo = load_model("sample:mlp"), (mean, std, transposed)

    def forward(self, x):
        mean, std, transposed = self.undo
        return self.sample((x.mT if transposed else x) * std + mean)


def accuracy(model, data):
    return model_card(model, data).accuracy


@pytest.mark.parametrize(
    ("mean", "std", "transposed"), [(0.0, 1.0, False), (0.0, 1 / 255, False), (0.5, 0.5, False), (0.0, 1.0, True)]
)
def test_the_usual_preprocessing_that_fits_is_found_even_for_one_input(fashion, mean, std, transposed):
    model, data = load_pair(Expecting(mean, std, transposed), fashion, limit=1)
    assert model.preprocessing == Preprocessing((mean,), (std,), transposed)
    assert len(data) == 1 and not model.warning
    assert any("fits and is used" in note for note in model.notes) == (model.preprocessing != Preprocessing())


@pytest.mark.parametrize(("share_helped", "doubted"), [(1.0, True), (0.25, False)])
def test_a_files_own_preprocessing_is_doubted_only_for_a_large_gain(fashion, share_helped, doubted):
    model = Classifier(Expecting(0, 1 / 255), fashion.shape, fashion.class_names).eval()
    labels = fashion.y.copy()
    others = np.arange(len(labels)) >= share_helped * len(labels)
    labels[others] = np.random.default_rng(0).integers(10, size=others.sum())
    model, _ = check_preprocessing(model, fashion.tensor(), torch.tensor(labels))
    assert any("looks wrong" in note for note in model.notes) == doubted


def test_what_the_user_gives_is_kept_and_the_better_choice_is_named(fashion):
    model, _ = load_pair(Expecting(0, 1 / 255), fashion, ModelOptions(mean=(0.5,), std=(0.5,)))
    assert model.preprocessing == Preprocessing((0.5,), (0.5,))
    assert "pixels from 0 to 255 it would get" in model.notes[-1] and model.warning


def test_the_order_of_pixels_is_still_found_when_only_their_values_are_given(fashion):
    model, _ = load_pair(Expecting(0.3, 0.7, transposed=True), fashion, ModelOptions(mean=(0.3,), std=(0.7,)))
    assert model.preprocessing == Preprocessing((0.3,), (0.7,), transpose=True)


@given(seed=st.integers(0, 1000), count=st.integers(20, 200))
def test_labels_of_no_worth_never_change_the_preprocessing(fashion, seed, count):
    shuffled = replace(fashion.take(slice(count)), y=np.random.default_rng(seed).integers(0, 10, count))
    model, _ = load_pair(Expecting(), shuffled)
    assert model.preprocessing == Preprocessing()
    assert model.warning or count < 50


@given(wins=st.integers(1, 40), losses=st.integers(0, 20), choices=st.integers(1, 30))
def test_a_gain_is_clear_by_the_sign_test(wins, losses, choices):
    after = torch.tensor([True] * wins + [False] * losses)
    p_value = binomtest(wins, wins + losses, alternative="greater").pvalue
    assert is_clear_gain(~after, after, choices) == (p_value * choices < 0.05)


def test_always_naming_the_commonest_class_is_chance():
    constant = nn.Linear(2, 2)
    constant.weight.data.zero_(), constant.bias.data.copy_(torch.tensor([1.0, 0.0]))
    rows = Dataset(np.ones((100, 2), np.float32), (np.arange(100) < 5).astype(np.int64))
    assert "only 50%" in load_pair(constant, rows)[0].warning


def test_without_labels_the_user_is_told_that_nothing_was_checked(fashion):
    assert "cannot be checked" in load_pair(Expecting(), replace(fashion, y=None))[0].notes[-1]
    assert load_pair("sample:mlp", replace(fashion, y=None))[0].notes == ()


class Normalised(nn.Sequential):
    def forward(self, x):
        return super().forward((x - 0.45) / 0.22)


def test_an_imagenet_network_that_does_not_normalise_its_own_input_gets_imagenets_values():
    layers = nn.Conv2d(3, 1000, 1, 96), nn.Flatten()
    photograph = np.zeros((1, 3, 96, 96), np.uint8)
    assert load_pair(nn.Sequential(*layers), photograph)[0].preprocessing == IMAGENET
    assert load_pair(Normalised(*layers), photograph)[0].preprocessing == Preprocessing()


class Coarse(nn.Module):
    """Takes any size, but only tells left from right if the halves are wider than its stride."""

    def __init__(self, num_classes=2):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(1, 1, 1, stride=8, bias=False), nn.Linear(2, num_classes, bias=False)

    def forward(self, x):
        return self.fc(nn.functional.adaptive_avg_pool2d(self.conv(x), (1, 2)).flatten(1))


def test_small_images_are_enlarged_for_a_network_that_was_trained_so(tmp_path, monkeypatch):
    monkeypatch.setattr(
        architectures,
        "named",
        lambda name, said: [architectures.Architecture(name, Coarse, adaptable=True, shape=(1, 16, 16))],
    )
    torch.save({"conv.weight": torch.ones(1, 1, 1, 1), "fc.weight": torch.eye(2)}, tmp_path / "m.pt")
    y = np.arange(40) % 2
    halves = np.eye(2, dtype=np.float32)[y].repeat(4, 1)[:, None, None].repeat(8, 2)
    model, data = load_pair(tmp_path / "m.pt", Dataset(halves, y), ModelOptions(arch="coarse"))
    assert data.shape == (1, 16, 16) and accuracy(model, data) == 1


def as_folders(data):
    """Classes in alphabetical order, spelled as folders would be."""
    names = [name.lower().replace(" ", "_") for name in data.class_names]
    return replace(data, y=np.argsort(np.argsort(names))[data.y], class_names=tuple(sorted(names)))


def test_folder_names_are_matched_to_the_models(fashion):
    _, data = load_pair("sample:mlp", as_folders(fashion))
    assert np.array_equal(data.y, fashion.y)


def test_a_nameless_models_order_of_classes_is_found_from_its_predictions(fashion):
    model, data = load_pair(Expecting(), as_folders(fashion))
    assert np.array_equal(data.y, fashion.y) and model.class_names[-1] == "ankle_boot" and not model.warning


def test_labels_that_count_from_one_are_shifted(fashion):
    model, data = load_pair(Expecting(), replace(fashion, y=fashion.y + 1, class_names=()))
    assert np.array_equal(data.y, fashion.y) and model.class_names[0] == "1"


def test_imagenets_synsets_and_names_are_known():
    model = Classifier(nn.Identity(), (3, 96, 96), [names[0] for names in imagenet.spellings(1000)])
    data = Dataset(np.zeros((2, 3, 96, 96), np.uint8), np.arange(2), class_names=("n02099601", "Tabby_cat"))
    assert match_data(model, data).y.tolist() == [207, 281]


def test_labels_that_cannot_be_the_models_are_refused_or_set_aside(fashion):
    with pytest.raises(InputError, match="do not fit"):
        load_pair("sample:mlp", replace(fashion, y=np.arange(len(fashion)) % 20, class_names=()))
    _, data = load_pair("sample:mlp", replace(fashion, y=fashion.y % 2, class_names=("cat", "dog")))
    assert data.y is None and "no class named cat" in data.notes[-1]


def test_images_are_brought_to_the_models_size_and_channels(fashion):
    large = replace(fashion, x=fashion.x.repeat(3, 1).repeat(2, 2).repeat(2, 3))
    model, data = load_pair("sample:mlp", large)
    assert data.shape == (1, 28, 28) and accuracy(model, data) > accuracy(model, fashion) - 0.03


def test_a_table_model_gets_standardised_columns_if_it_needs_them():
    standard = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
    identity = nn.Linear(2, 2, bias=False)
    identity.weight.data = torch.eye(2)
    rows = Dataset(standard * np.float32([1, 50]) + np.float32([0, 900]), standard.argmax(1))
    assert accuracy(*load_pair(identity, rows)) > 0.95
    with pytest.raises(InputError, match="takes 2 numbers a row"):
        load_pair(Classifier(identity, (2,), "ab"), Dataset(np.ones((5, 3), np.float32)))


def test_the_command_prints_the_card(fashion, capsys):
    assert main(["model", "sample:mlp", "sample:fashion-mnist", "--limit", "600", "--json"]) == 0
    card, model = json.loads(capsys.readouterr().out), load_model("sample:mlp")
    assert card["accuracy"] == (model(fashion.tensor()).argmax(1).numpy() == fashion.y).mean()
    assert card["parameters"] == sum(layer["weights"] for layer in card["layers"])
    assert main(["model", "sample:mlp"]) == 0
    assert "images of 1×28×28" in capsys.readouterr().out


def test_a_model_that_was_loaded_without_data_is_paired_as_its_file_is(tmp_path, monkeypatch):
    coarse = architectures.Architecture("coarse", Coarse, adaptable=True, shape=(1, 16, 16))
    monkeypatch.setattr(architectures, "named", lambda name, said: [coarse])
    torch.save({"conv.weight": torch.ones(1, 1, 1, 1), "fc.weight": torch.eye(2)}, tmp_path / "any.pt")
    torch.save(nn.Sequential(nn.Linear(64, 2)), tmp_path / "flat.pt")
    images = np.random.default_rng(0).random((4, 1, 8, 8), np.float32)
    for name, options in ("any.pt", ModelOptions(arch="coarse")), ("flat.pt", ModelOptions()):
        by_path = load_pair(tmp_path / name, images, options)[0]
        loaded = load_pair(load_model(tmp_path / name, options), images)[0]
        assert (loaded.input_shape, loaded.bounds, loaded.other_shape) == ((1, 8, 8), (0, 1), by_path.other_shape)
        assert loaded.fingerprint() == by_path.fingerprint()


def test_a_mean_that_was_given_at_loading_is_not_overruled(fashion):
    model = load_model(Expecting(0, 1 / 255), ModelOptions(mean=(0.5,), std=(0.5,)), data_shape=fashion.shape)
    assert load_pair(model, fashion)[0].preprocessing == Preprocessing((0.5,), (0.5,))


def three_folders(data):
    few = data.take(np.flatnonzero(np.isin(data.y, (1, 7, 8))))
    return replace(few, y=np.array([0, 2, 0, 0, 0, 0, 0, 1, 0])[few.y], class_names=("bags", "shoes", "trousers"))


def test_three_folders_of_a_ten_class_model_keep_their_labels_and_find_the_preprocessing(fashion):
    model, data = load_pair(Expecting(0, 1 / 255, transposed=True), three_folders(fashion))
    assert [model.class_names.index(name) for name in ("bags", "shoes", "trousers")] == [8, 7, 1]
    assert model.preprocessing.transpose and model.preprocessing.std != (1,) and accuracy(model, data) > 0.85


@pytest.mark.parametrize("classes", [("bags=8", "shoes=7", "trousers=1"), ("bags=Bag", "shoes=sneaker", "trousers=1")])
def test_the_user_says_which_output_each_class_is(fashion, classes):
    model, data = load_pair("sample:mlp", three_folders(fashion), ModelOptions(classes=classes))
    outputs = model_card(model, data).outputs
    assert [(row["output"], row["class"]) for row in outputs] == [(1, "trousers"), (7, "shoes"), (8, "bags")]
    assert min(row["accuracy"] for row in outputs) > 0.8


@pytest.mark.parametrize("classes", [("a", "b"), ("a=10",), ("a=1", "b=1"), ("a=1", "a=2"), ("a",) * 10])
def test_classes_that_do_not_fit_the_outputs_are_refused(classes):
    with pytest.raises(InputError, match="--classes"):
        load_model("sample:mlp", ModelOptions(classes=classes))


@pytest.mark.parametrize("named", [True, False])
def test_swapped_classes_are_pointed_out_with_the_setting_that_mends_them(fashion, named):
    y = np.array([0, 8, 2, 3, 4, 5, 6, 7, 1, 9])[fashion.y]
    swapped = replace(fashion, y=y, class_names=fashion.class_names if named else ())
    warning = load_pair("sample:mlp", swapped)[0].warning
    classes = warning.partition("--classes ")[2].partition(". Set")[0].split(",")
    model, data = load_pair("sample:mlp", swapped, ModelOptions(classes=classes))
    assert not model.warning and accuracy(model, data) == accuracy(load_model("sample:mlp"), fashion)


def test_names_that_the_model_does_not_know_are_matched_by_its_predictions(fashion):
    foreign = replace(fashion, y=9 - fashion.y, class_names=tuple("abcdefghij"))
    model, data = load_pair("sample:mlp", foreign)
    assert np.array_equal(data.y, fashion.y) and model.class_names[0] == "j" and not model.warning


def test_a_finding_opens_by_saying_that_the_preprocessing_is_a_guess(fashion):
    def finding(network, data, **given):
        config = RobustnessConfig(eps=(0,), proof="never")
        return assess_robustness(network, data, config, model_options=ModelOptions(**given), limit=2).finding

    guess, unlabelled = "The model's preprocessing is only a guess", replace(fashion, y=None)
    assert finding(Expecting(0.5, 0.5), fashion).startswith(guess) and finding(Expecting(), unlabelled).startswith(
        guess
    )
    assert guess not in finding(Expecting(), fashion) + finding(Expecting(), unlabelled, mean=(0,))


def test_models_side_by_side_each_keep_their_own_options(tmp_path, capsys):
    export_onnx(Expecting(0.3, 0.7), other := tmp_path / "other.onnx", (1, 28, 28))
    own = ModelOptions(options_for={other: ModelOptions(mean=(0.3,), std=(0.7,))})
    config = RobustnessConfig(eps=(0,), proof="never")
    request = RobustnessRequest(
        model="sample:mlp",
        data="sample:fashion-mnist",
        versus=(str(other),),
        limit=200,
        config=config,
        model_options=own,
    )
    words = shlex.split(command_line(request))[1:]
    assert main([*words, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["clean_accuracy"] == result["versus"][0]["clean_accuracy"] > 0.8
    assert main([*words, "--options-for", "typo.onnx"]) == 2 and "typo.onnx" in capsys.readouterr().err


def test_photographs_go_through_a_model_several_at_a_time():
    sizes = []
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    assert len(Classifier(network, (3, 224, 224), "abc").logits(torch.zeros(10, 3, 224, 224))) == 10
    assert sizes == [8, 2]
