"""The features by which images are compared: a pretrained network's where they help and can be had, or plain ones."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from core.base.cache import read_cached, write_cached
from core.base.progress import Progress
from core.base.settings import Device
from core.checks.config import CheckConfig
from core.checks.plain_features import plain_features
from core.models.pretrained.names import EncoderUnavailable, is_photographs

_SIDE, _QUICK_SIDE, _CLOSER_SIDE = 168, 112, 224
_MANY_PHOTOGRAPHS, _MANY_THUMBNAILS = 600, 5000
"""Beyond these the quick side is used. Two cores take about half a minute for the first, and four for the second,
which lose more at the quick side."""
_CACHE = "sets"


class Features(NamedTuple):
    values: np.ndarray
    """(N, D)."""
    side: int | None = None
    """At which the pretrained network saw the images. None for plain features."""
    device: str = "CPU"
    unavailable: str = ""
    """Why the pretrained network was wanted and not used."""
    notes: tuple[str, ...] = ()


def image_features(x: np.ndarray, hashes: np.ndarray, config: CheckConfig, progress: Progress) -> Features:
    """Of images (N, C, H, W), whose `content_hashes` are given."""
    if config.features == "plain" or (config.features == "auto" and not _gains_from_pretraining(x)):
        return Features(plain_features(x))
    many = _MANY_PHOTOGRAPHS if is_photographs(x.shape[1:]) else _MANY_THUMBNAILS
    try:
        return _pretrained(x, hashes, config.side or (_QUICK_SIDE if len(x) > many else _SIDE), config, progress)
    except EncoderUnavailable as error:
        if config.features == "pretrained":
            raise
        return Features(plain_features(x), unavailable=str(error))


def closer_features(x: np.ndarray, hashes: np.ndarray, config: CheckConfig, progress: Progress) -> np.ndarray:
    """The pretrained features of a few images, at a size that would be too slow for all."""
    side = max(config.side or 0, _CLOSER_SIDE)
    return _pretrained(x, hashes, side, config, progress).values


def _gains_from_pretraining(x: np.ndarray) -> bool:
    """Digits and the like do not, and images with bands other than colours cannot."""
    return is_photographs(x.shape[1:]) or (x.shape[1] == 3 and not np.array_equal(x[:, 0], x[:, 1]))


def _pretrained(x: np.ndarray, hashes: np.ndarray, side: int, config: CheckConfig, progress: Progress) -> Features:
    """The encoder keeps each image's features. The whole set's are kept too, so that PyTorch need not be imported."""
    distinct, firsts, same = np.unique(hashes, return_index=True, return_inverse=True)
    key = f"{config.encoder} {side} {x.shape[1:]} {hashlib.sha256(distinct.tobytes()).hexdigest()}"
    # The weights in a folder may change, and only PyTorch knows whether there is a GPU.
    may_keep = not Path(config.encoder).expanduser().is_dir() and config.device != "cuda"
    if may_keep and (kept := read_cached(_CACHE, key)):
        return Features(kept["features"][same], side)
    from core.base.devices import choose_device, device_name, on_gpu_or_cpu
    from core.models.pretrained.encoder import Encoder

    def describe(wanted: Device) -> tuple[np.ndarray, str]:
        device = choose_device(wanted)
        encoder = Encoder.load(config.encoder, device, progress.part(0, 0.05))
        return encoder.describe(x[firsts], side, progress.part(0.05, 1, "Looking at each image")), device_name(device)

    (values, device), notes = on_gpu_or_cpu(config.device, describe)
    if may_keep:
        write_cached(_CACHE, key, {"features": values})
    return Features(values[same], side, device, notes=tuple(notes))
