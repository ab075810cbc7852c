"""Tiny classifiers whose answers are known in closed form."""

import numpy as np
import torch
from torch import nn

from core.base.norms import DUAL
from core.models.classifier import Classifier


def linear_model(dimension=12, classes=4, seed=0, **more):
    rng = np.random.default_rng(seed)
    layer = nn.Linear(dimension, classes)
    layer.weight.data = torch.tensor(rng.normal(size=(classes, dimension)) * rng.uniform(0.5, 2, (classes, 1))).float()
    layer.bias.data = torch.tensor(rng.normal(size=classes)).float()
    return Classifier(layer, (dimension,), [f"c{index}" for index in range(classes)], **more).eval()


def exact_distances(model, x, norm):
    """(K,): the distance from x to its boundary with each class, g(x)/‖w_c − w_j‖_q. Infinite for its own."""
    weight, bias = (value.detach().double().numpy() for value in (model.network.weight, model.network.bias))
    logits = weight @ x + bias
    own = logits.argmax()
    with np.errstate(invalid="ignore"):
        distances = (logits[own] - logits) / np.linalg.norm(weight[own] - weight, float(DUAL[norm]), axis=1)
    distances[own] = np.inf
    return distances


def rows(count, dimension=12, seed=1):
    return np.random.default_rng(seed).normal(size=(count, dimension)).astype(np.float32)
