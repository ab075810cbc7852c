import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score

from core import AnomalyConfig, AnomalyDetector, AnomalyResult, DataOptions, InputError, detect_anomalies, load_data
from core.anomaly.image_remarks import remark_on
from core.anomaly.memory import LargeMemory, Memory, cluster_centres
from core.anomaly.needs import needs_of
from core.anomaly.patch_features import PatchFeatures
from core.anomaly.pixel_auc import pixel_auc
from core.anomaly.result import Photograph
from core.base.progress import SILENT
from core.data.dataset import Dataset
from core.data.together import Input, read_items
from dashboard.anomaly.charts import exhibits
from dashboard.anomaly.photograph_charts import decoded, overlay

SMALL = DataOptions(image_size=112)
STAIN = np.s_[4:24, 124:148]
"""At the top right of a cloth."""


def cloth(seed, stained=False):
    """Woven stripes, 160 wide and 80 high."""
    random = np.random.default_rng(seed)
    weave = 128 + 50 * np.sin(np.arange(160) / 2 + random.uniform(0, 6)) + random.normal(0, 4, (80, 160))
    picture = np.stack([weave, 0.8 * weave, 0.6 * weave], -1)
    if stained:
        picture[STAIN] = (20, 30, 120)
    return Image.fromarray(picture.astype(np.uint8))


@pytest.fixture(scope="module")
def cloths(tmp_path_factory):
    """MVTec's layout, with just ten good photographs to learn from."""
    root = tmp_path_factory.mktemp("cloths")
    mask = np.zeros((80, 160), np.uint8)
    mask[STAIN] = 255
    for folder in ("train/good", "test/good", "test/stained", "ground_truth/stained"):
        (root / folder).mkdir(parents=True)
    for number in range(10):
        cloth(number).save(root / f"train/good/{number}.png")
    for number in range(3):
        cloth(20 + number).save(root / f"test/good/{number}.png")
        cloth(30 + number, stained=True).save(root / f"test/stained/{number}.png")
        Image.fromarray(mask).save(root / f"ground_truth/stained/{number}_mask.png")
    return root


@pytest.fixture
def quick(tiny_encoder):
    return AnomalyConfig(encoder=tiny_encoder, steps=2, baselines=False)


def test_ten_good_photographs_are_enough_to_find_a_stain_and_say_where(cloths, pretrained, tmp_path):
    result = detect_anomalies(cloths, config=AnomalyConfig(steps=4), data_options=SMALL, output=tmp_path)
    assert result.auc == 1 and {3, 4, 5} <= set(result.flagged) and result.pixel_auc > 0.95
    assert len(result.normal_scores) == 10 and len(result.rankings) == 5
    scored = pd.read_csv(tmp_path / "scored.csv").set_index("image")
    assert "at the top right" in scored.anomaly_reason["test/stained/0.png"]

    result.save(tmp_path / "result.json")
    photograph = AnomalyResult.load(tmp_path / "result.json").explanations[0].photograph
    assert decoded(photograph.picture).shape == (3, 80, 160) and photograph.errors.shape == (6, 11)
    assert len(photograph.closeups) == 4 and all(name.startswith("train/good/") for name in photograph.lookalikes)
    assert "Its strangest spot, beside the nearest normal ones" in [shown.title for shown in exhibits(result)]

    again = detect_anomalies(cloths, detector=tmp_path / "anomaly.detector")
    np.testing.assert_allclose(again.scores, result.scores, rtol=1e-4)
    assert all("good" in name for name in again.explanations[0].photograph.lookalikes)


def test_without_a_network_the_pixels_are_used_and_the_finding_opens_by_saying_so(cloths, offline):
    result = detect_anomalies(cloths, config=AnomalyConfig(steps=2, baselines=False))
    assert result.finding.startswith("The pretrained network could not be downloaded")
    assert result.reading.image_shape == (3, 32, 64) and not result.encoder
    with pytest.raises(InputError, match="could not be downloaded"):
        detect_anomalies(cloths, config=AnomalyConfig(encoder="resnet18.a1_in1k"))


def test_good_beside_defective_learns_from_the_good_out_of_fold(cloths, quick, tmp_path):
    shutil.copytree(cloths / "train/good", tmp_path / "good")
    shutil.copytree(cloths / "test/stained", tmp_path / "defective")
    result = detect_anomalies(tmp_path, config=quick, data_options=SMALL)
    assert not result.mixed and len(result.normal_scores) == 10 and {0, 1, 2} <= set(result.flagged)
    for item in result.explanations:
        assert item.name not in item.photograph.lookalikes
        assert all(name.startswith("good/") for name in item.photograph.lookalikes)


def test_an_unlabelled_heap_of_mixed_sizes_keeps_each_photographs_proportions(quick, tmp_path):
    for number in range(20):
        size = (160, 80) if number % 2 else (90, 120)
        cloth(number, stained=number == 7).resize(size).save(tmp_path / f"{number}.png")
    result = detect_anomalies(tmp_path, config=quick)
    grids = {item.name: item.photograph.errors.shape for item in result.explanations}
    assert result.mixed and result.explanations[0].name == "7.png"
    assert (grids["1.png"], grids["2.png"]) == ((14, 28), (23, 17))
    assert np.array_equal(detect_anomalies(load_data(tmp_path), config=quick).scores, result.scores)


def test_a_few_more_photographs_do_not_change_the_size_that_features_are_cached_at(tiny_encoder):
    def pixels(*sides):
        names = tuple(map(str, sides))
        sizes = {str(side): (side, side) for side in sides}
        images = Dataset(np.zeros((len(sides), 1, 80, 80), np.uint8), names=names, own_sizes=sizes)
        return PatchFeatures.suited_to(images, tiny_encoder, torch.device("cpu"), SILENT).source.pixels

    assert pixels(300, 310, 320) == pixels(300, 310, 320, 321, 322) == 308**2
    assert (pixels(100), pixels(4000)) == (280**2, 448**2)


def test_one_panorama_does_not_flatten_the_rest(tmp_path):
    for number, size in enumerate([(320, 240)] * 4 + [(9000, 240)]):
        Image.new("L", size).save(tmp_path / f"{number}.png")
    (images,) = read_items([Input(tmp_path)], needs_of())
    assert images.shape[1] == 240


def test_a_detector_names_no_path_and_refuses_other_weights(cloths, quick, tiny_encoder, pretrained, tmp_path):
    fitted = AnomalyDetector(quick, SMALL).fit(cloths)
    path = tmp_path / "a.detector"
    fitted.save(path)
    assert tiny_encoder.encode() not in path.read_bytes()
    scores = AnomalyDetector.load(path, encoder=tiny_encoder).decision_function(cloths)
    np.testing.assert_allclose(scores, fitted.decision_function(cloths), rtol=1e-4)
    with pytest.raises(InputError, match="folder tiny"):
        AnomalyDetector.load(path)
    with pytest.raises(InputError, match="not the same"):
        AnomalyDetector.load(path, encoder=f"timm/{pretrained}")


def test_faulty_masks_cost_only_the_pixel_measure(cloths, quick, tmp_path):
    shutil.copytree(cloths, tmp_path / "set")
    Image.new("L", (9, 9)).save(tmp_path / "set/ground_truth/stained/1_mask.png")
    result = detect_anomalies(tmp_path / "set", config=quick, data_options=SMALL)
    assert result.pixel_auc is None and any(note.startswith("The masks were not used") for note in result.notes)


@pytest.mark.parametrize("change", [{"memory": False}, {"adversarial": False}, {"slots": 1}])
def test_the_ablations_run(cloths, quick, change):
    result = detect_anomalies(cloths, config=quick.model_copy(update=change), data_options=SMALL)
    assert np.isfinite(result.scores).all() and ("Generator" in result.curves) == ("adversarial" not in change)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_the_pixel_auc_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    masks = random.choice(np.array([0, 1, 2, 255], np.uint8), (3, 9, 7))
    maps = torch.tensor(random.lognormal(masks % 255 / 2, 1), dtype=torch.float32)
    judged = masks != 255
    expected = roc_auc_score(masks[judged] > 0, maps.numpy()[judged])
    assert pixel_auc(zip(maps, masks, strict=True)) == pytest.approx(expected, abs=2e-3)


def test_a_large_memory_recalls_what_the_plain_one_does():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        plain, large = (kind((1, 300, 8), 0.05, True, 0.0) for kind in (Memory, LargeMemory))
        codes = torch.randn(1, 200, 8)
    large.load_state_dict(plain.state_dict())
    assert torch.cosine_similarity(plain(codes)[0], large(codes)[0], -1).min() > 0.999


def test_cluster_centres_are_the_means_of_clear_clusters():
    noise = 0.02 * torch.randn(300, 3, generator=torch.Generator().manual_seed(0))
    points = torch.eye(3).repeat(100, 1) + noise
    assert torch.allclose(cluster_centres(points, 3), points.view(100, 3, 3).mean(0), atol=1e-5)


def test_the_remark_and_the_outline_are_where_the_errors_are(tmp_path):
    errors = np.ones((10, 10))
    errors[8:, :2] = 9
    remark = remark_on(errors, 9, np.array([2, 3, 4]))
    assert remark == "most unusual at the bottom left, over 4% of the picture: 3.0 times a normal image's score"
    Image.new("RGB", (100, 100)).save(tmp_path / "black.jpg")
    black = np.fromfile(tmp_path / "black.jpg", np.uint8)
    photograph = Photograph(picture=black, errors=errors, closeups=[], lookalikes=[])
    rows, columns = overlay(photograph, threshold=5).any(0).nonzero()
    assert 70 < rows.min() < 80 and 20 < columns.max() < 30
    assert not overlay(photograph, threshold=30).any()
