import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def parcels():
    """Makes tables in which the price follows from the weight and the service, and the width from the weight."""

    def make(count, seed=0):
        random = np.random.default_rng(seed)
        weight, service = random.uniform(1, 20, count), random.choice(["standard", "express"], count)
        price = weight * np.where(service == "express", 3, 2) + random.normal(0, 0.3, count)
        width = 10 + weight + random.normal(0, 0.2, count)
        return pd.DataFrame({"weight": weight, "width": width, "price": price, "service": service, "depot": 7}).round(2)

    return make


@pytest.fixture(scope="session")
def bars():
    """Makes images (N, C, H, W) of an upright bar in a random place."""

    def make(count, shape=(1, 16, 16), seed=0):
        random = np.random.default_rng(seed)
        images = random.integers(0, 20, (count, *shape)).astype(np.uint8)
        for image, left in zip(images, random.integers(0, shape[2] - 3, count), strict=True):
            image[..., left : left + 4] = 220
        return images

    return make
