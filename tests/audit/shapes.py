"""Small images of three classes, and linear models of them whose robustness is known."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from core.models.classifier import Classifier

SIDE, CLASSES = 24, ("left", "middle", "right")
_BANDS = np.eye(3).repeat(SIDE // 3, 1)[:, None].repeat(SIDE, 1)
"""(3, SIDE, SIDE): each class has its own third of the picture lit."""


def pictures(count, seed):
    random, y = np.random.default_rng(seed), np.arange(count) % 3
    texture = gaussian_filter(random.normal(size=(count, SIDE, SIDE)), (0, 1, 1))
    return (255 * (0.3 + 0.35 * _BANDS[y] + 0.4 * texture).clip(0, 1)).astype(np.uint8), y


def parts(**changed):
    """As the arrays of an .npz."""
    (x_train, y_train), (x_test, y_test) = pictures(150, 0), pictures(60, 1)
    whole = {"x_train": x_train, "y_train": y_train, "x_test": x_test, "y_test": y_test}
    return whole | {"class_names": np.array(CLASSES)} | changed


def model(fragility=0.0, name="bands"):
    """It sums each band. `fragility` weighs a chequered pattern, which the pictures lack and an attacker can add."""
    chequers = (-1.0) ** np.add.outer(np.arange(SIDE), np.arange(SIDE))
    weights = _BANDS - _BANDS.mean(0) + fragility * np.array([1, -1, 1])[:, None, None] * chequers
    layer = torch.nn.Linear(SIDE * SIDE, 3, bias=False)
    layer.weight.data = torch.tensor(weights / 20, dtype=torch.float32).flatten(1)
    return Classifier(torch.nn.Sequential(torch.nn.Flatten(), layer), (1, SIDE, SIDE), CLASSES, name=name).eval()
