"""Three ways to measure x − x̂ in an image. The mean squared error alone misses much that is plain to the eye.

Shape: the residual is blurred, since a network misplaces the edges of normal images by a pixel, and is divided by the
image's own contrast, since a faint image has a small error whatever it shows. The worst window is added to the mean.
Noise: what the blur removes.
Spot, for images larger than a cell: the worst patch of small detail, against the image's own texture and against what
normal images show at that place.

The window, allowances and divisors were chosen on MNIST's digits 2, 5 and 8, Fashion-MNIST and the magnetic tiles
("Thumbnails" in docs/figures.md). No sweep of a single one is on record.
"""

import torch
from torch import Tensor
from torch.nn import functional

from core.anomaly.hyperparameters import CELL

_WINDOW = 8
# The error that scores 1, as a multiple of its 90th percentile in training. Noise decides only where it is plain.
_ALLOWANCES = (1.0, 1.5, 1.0)


def usual_errors(images: Tensor, rebuilt: Tensor) -> dict[str, Tensor]:
    """What `image_errors` measures against, from normal images (B, C, H, W) and their reconstructions."""
    usual = {"variance": _variance(images).mean() + 1e-6}
    if max(images.shape[2:]) > CELL:
        detail = _detail(_blur(images - rebuilt))
        usual["texture"] = detail.mean() + 1e-12
        spots = _against_texture(detail, usual["texture"])
        usual["spots"] = spots.square().mean(0).sqrt() + spots.mean() / 5 + 1e-6
    high = _measures(images, rebuilt, usual)[0].quantile(0.9, 0) + 1e-9
    return usual | {"units": high * high.new_tensor(_ALLOWANCES[: len(high)])}


def image_errors(images: Tensor, rebuilt: Tensor, usual: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Each image's largest measure (B,), and that measure's map (B, H, W)."""
    measures, maps = _measures(images, rebuilt, usual)
    scores, largest = (measures / usual["units"]).max(1)
    return scores, maps.take_along_dim(largest[:, None, None, None], 1)[:, 0]


def _measures(images: Tensor, rebuilt: Tensor, usual: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    residuals = images - rebuilt
    blurred = _blur(residuals)
    shape = _blur(blurred).square().mean(1) / (_variance(images) + usual["variance"] / 4)[:, None, None]
    noise = (residuals - blurred).square().mean(1)
    window = (min(_WINDOW, shape.shape[1]), min(_WINDOW, shape.shape[2]))
    worst = functional.avg_pool2d(shape, window, 2).amax((1, 2))
    measures, maps = [shape.mean((1, 2)) + worst / 4, noise.mean((1, 2))], [shape, noise]
    if "spots" in usual:
        maps.append(_against_texture(_detail(blurred), usual["texture"]) / usual["spots"])
        measures.append(maps[-1].amax((1, 2)))
    return torch.stack(measures, 1), torch.stack(maps, 1)


def _detail(blurred: Tensor) -> Tensor:
    """The local energy of features a few pixels wide, (B, H, W)."""
    return _blur((blurred - _blur(_blur(_blur(blurred)))).square().mean(1))


def _against_texture(detail: Tensor, usual_texture: Tensor) -> Tensor:
    return detail / (detail[:, ::2, ::2].flatten(1).median(1).values + usual_texture / 10)[:, None, None]


def _variance(images: Tensor) -> Tensor:
    return images.flatten(1).var(1, correction=0)


def _blur(images: Tensor) -> Tensor:
    """The mean of each 3 × 3 neighbourhood. Slices are several times faster than pooling."""
    padded = functional.pad(images, (1, 1, 1, 1))
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return (across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]) / 9
