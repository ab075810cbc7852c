"""Synthetic grooved machine parts, and the saved augmentation runs."""

from pathlib import Path

import numpy as np

from core.augmentation.config import USUAL_ARMS, AugmentConfig
from core.augmentation.request import AugmentRequest
from core.base.files import SAMPLES
from core.data.images.levels import as_bytes

SIDE, PARTS, EXPOSURES = 48, 120, 2
MASK_NAMES = ("sound", "scratch", "pit")

# The teachers are copies of the student, so that the samples hold no pretrained weights.
DEMOS = {
    "augment": AugmentRequest(
        data="sample:fashion-mnist",
        limit=3000,
        config=AugmentConfig(
            arms=(*USUAL_ARMS, "cutmix-long"),
            equal="steps",
            teacher="same-network",
            generated_share=0.125,
            label_noise=0.2,
        ),
    ),
    "augment-parts": AugmentRequest(
        data="sample:augmentation/synthetic-parts",
        config=AugmentConfig(equal="steps", generated_share=0.125, sweep=(0.125, 0.25, 0.5), flip=True),
    ),
    "augment-harden": AugmentRequest(
        data="sample:fashion-mnist", from_="sample:cnn", config=AugmentConfig(harden=8 / 255)
    ),
}


def draw_part(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A turned ring with concentric grooves, perhaps scratched or pitted: brightness in [0, 1], and its mask."""
    places = np.mgrid[:SIDE, :SIDE].transpose(1, 2, 0) - random.normal(SIDE / 2, 1, 2)
    radius, angle = np.linalg.norm(places, axis=2), np.arctan2(places[..., 0], places[..., 1])
    metal = np.clip(np.minimum(radius - random.uniform(4, 7), random.uniform(21, 23) - radius), 0, 1)
    grooves = 0.1 * np.cos(radius * random.uniform(1.2, 1.8) + random.uniform(0, 2 * np.pi))
    sheen = 0.1 * np.cos(2 * angle + random.uniform(0, 2 * np.pi))
    surface, mask = 0.55 + grooves + sheen, np.zeros((SIDE, SIDE), np.uint8)
    for kind in random.integers(1, 3, random.integers(3)):
        bearing, slant = random.uniform(0, 2 * np.pi, 2)
        offsets = places - random.uniform(10, 18) * np.array([np.sin(bearing), np.cos(bearing)])
        along, across = offsets @ [np.sin(slant), np.cos(slant)], offsets @ [np.cos(slant), -np.sin(slant)]
        length, breadth = (random.uniform(6, 11), 1.3) if kind == 1 else random.uniform(2, 4, 2)
        depth = np.clip(2.5 * (1.2 - np.hypot(along / length, across / breadth)), 0, 1)
        surface += depth * random.uniform(0.12, 0.3) * (1 if kind == 1 else -1)
        mask[(depth > 0.5) & (metal > 0.5)] = kind
    return 0.08 + metal * (surface - 0.08), mask


def rebuild(fashion_folder: Path) -> None:
    random = np.random.default_rng(0)
    surfaces, masks = (np.repeat(drawn, EXPOSURES, 0) for drawn in zip(*map(draw_part, [random] * PARTS), strict=True))
    photographs = surfaces * random.uniform(0.7, 1.2, (len(surfaces), 1, 1)) + random.normal(0, 0.025, surfaces.shape)
    (SAMPLES / "augmentation").mkdir(exist_ok=True)
    np.savez_compressed(
        SAMPLES / "augmentation" / "synthetic-parts.npz",
        x=as_bytes(photographs),
        masks=masks,
        groups=np.repeat(np.arange(PARTS), EXPOSURES),
        mask_names=np.array(MASK_NAMES),
    )
