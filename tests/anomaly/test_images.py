import numpy as np
import pytest
import torch
from PIL import Image

from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.anomaly.estimator import AnomalyDetector
from core.anomaly.fitting import cross_fit
from core.anomaly.image_errors import image_errors, usual_errors
from core.data.dataset import Dataset

QUICK = AnomalyConfig(steps=2, baselines=False)


def test_it_flags_bars_that_lie_down_and_shows_where(bars):
    new = bars(40, seed=1)
    new[:10] = new[:10].swapaxes(2, 3).copy()
    result = detect_anomalies(bars(200), (new, (np.arange(40) < 10).astype(int)), AnomalyConfig(steps=60))
    assert result.auc > 0.98 and len(result.rankings) == 5
    worst = result.explanations[0]
    bar = new[worst.position, 0] == 220
    assert np.array_equal(worst.pictures[0], new[worst.position])
    assert worst.error_map[bar].mean() > worst.error_map[~bar].mean()
    assert "times a normal image's score" in worst.reason
    assert result.slot_pictures.shape == (128, 1, 16, 16)


def test_noise_and_a_small_spot_each_raise_the_score():
    images = 0.5 + 0.02 * torch.randn(42, 1, 48, 48, generator=torch.Generator().manual_seed(0))
    rebuilt = torch.full_like(images, 0.5)
    usual = usual_errors(images[2:], rebuilt[2:])
    images[0] = 0.5 + 3 * (images[0] - 0.5)
    images[1, 0, 30:33, 10:13] = 0.35
    scores, maps = image_errors(images, rebuilt, usual)
    assert scores[:2].min() > 2 * scores[2:].max()
    assert divmod(maps[1].argmax().item(), 48) == (31, 11)


@pytest.mark.parametrize("shape", [(1, 5, 7), (3, 33, 50), (6, 12, 12)])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_any_size_and_channel_count(bars, shape, preset):
    result = detect_anomalies(bars(20, shape), bars(3, shape), QUICK.model_copy(update={"preset": preset}))
    assert np.isfinite(result.scores).all() and result.explanations[0].pictures.shape == (2, *shape)


def test_folders_of_files_are_named_labelled_and_resized(bars, tmp_path):
    for folder, count, side in (("train/good", 12, 80), ("test/good", 2, 80), ("test/scratched", 2, 100)):
        (tmp_path / folder).mkdir(parents=True)
        for number, image in enumerate(bars(count, (1, side, side))):
            Image.fromarray(image[0]).save(tmp_path / folder / f"photo{number}.png")
    result = detect_anomalies(tmp_path, config=QUICK.model_copy(update={"pretrained": False}), output=tmp_path / "out")
    assert result.labels.tolist() == [0, 0, 1, 1] and result.explanations[0].error_map.shape == (64, 64)
    assert "scratched/photo1.png" in (tmp_path / "out/scored.csv").read_text()


def test_related_images_stay_on_one_side_of_a_split(bars):
    groups = np.arange(36) // 3
    folds, _ = cross_fit(Dataset(bars(36), groups=groups), QUICK, {})
    assert not any(np.intersect1d(groups[fold.known], groups[fold.scored]).size for fold in folds)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cpu_and_gpu_agree(bars, tmp_path):
    AnomalyDetector(AnomalyConfig(steps=20, device="cuda")).fit(bars(100)).save(tmp_path / "a.detector")
    cpu, gpu = (AnomalyDetector.load(tmp_path / "a.detector", d).decision_function(bars(20)) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(cpu, gpu, rtol=0.05)
