"""Fashion-MNIST photos with wrong labels, copies, a leak and poor images planted among them, and their saved check."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from core.base.files import SAMPLES
from core.checks.request import CheckRequest
from core.data.load import load_data

DEMOS = {
    "check": CheckRequest(data="sample:checks/untidy-fashion"),
    "check-flowers": CheckRequest(data="sample:flowers"),
}
TRAINING, TESTING = 1200, 300


def rebuild(fashion_folder: Path) -> None:
    clothes = load_data("sample:fashion-mnist", limit=TRAINING + TESTING)
    assert clothes.y is not None
    random, x, y = np.random.default_rng(0), clothes.x[:, 0].copy(), clothes.y.astype(np.uint8)
    training = random.permutation(TRAINING)
    originals, copies, wrong, blurred, dark, blank = np.split(training[:82], [14, 22, 72, 76, 80])
    tested = TRAINING + random.permutation(TESTING)
    copies, wrong = np.r_[copies, tested[:6]], np.r_[wrong, tested[6:16], copies[:2]]
    x[copies] = (x[originals] + random.normal(0, 3, x[originals].shape)).clip(0, 255)
    y[copies] = y[originals]
    y[wrong] = (y[wrong] + random.integers(1, 10, len(wrong))) % 10
    x[blurred] = ndimage.gaussian_filter(x[blurred], (0, 2, 2))
    x[dark] //= 6
    x[blank] = 128
    (SAMPLES / "checks").mkdir(exist_ok=True)
    np.savez_compressed(
        SAMPLES / "checks" / "untidy-fashion.npz",
        x_train=x[:TRAINING],
        y_train=y[:TRAINING],
        x_test=x[TRAINING:],
        y_test=y[TRAINING:],
        class_names=np.array(clothes.class_names),
    )
