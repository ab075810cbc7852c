"""Squares dropped from, pasted into and swapped between whole batches of images (B, C, H, W), on their device.

Targets are (B, K) or, for segmentation, (B, K, H, W). Like torchvision's transforms, these draw on torch's global
generator.
"""

import torch
from torch import Tensor
from torch.nn import functional

Batch = tuple[Tensor, Tensor]


def square_side(share: float, shape: tuple[int, ...]) -> int:
    return max(1, round(share * min(shape[-2:])))


def random_corners(images: Tensor, side: int) -> Tensor:
    """(B, 2): the top row and left column of squares whose centres are anywhere in the image."""
    centres = [torch.randint(size, (len(images),), device=images.device) for size in images.shape[2:]]
    return torch.stack(centres, 1) - side // 2


def inside(images: Tensor, corners: Tensor, height: int, width: int) -> Tensor:
    """(B, 1, H, W): which pixels the boxes cover, clipped at the border. It is 1 - M in the paper."""
    rows = torch.arange(images.shape[2], device=images.device) - corners[:, :1]
    columns = torch.arange(images.shape[3], device=images.device) - corners[:, 1:]
    return ((rows >= 0) & (rows < height))[:, None, :, None] & ((columns >= 0) & (columns < width))[:, None, None]


def _square_pixels(images: Tensor, corners: Tensor, side: int) -> Tensor:
    """(B, C, side²): where each pixel of the squares is in a flattened image; H·W for those beyond the border."""
    _, channels, height, width = images.shape
    steps = torch.arange(side, device=images.device)
    rows, columns = (corners[:, :1] + steps)[:, :, None], (corners[:, 1:] + steps)[:, None]
    within = ((rows >= 0) & (rows < height)) & ((columns >= 0) & (columns < width))
    return torch.where(within, rows * width + columns, height * width).flatten(1)[:, None].expand(-1, channels, -1)


def paste(images: Tensor, patches: Tensor, corners: Tensor) -> Tensor:
    """M⊙x + (1 - M)⊙patch, for patches (B, C, side, side)."""
    canvas = functional.pad(images.flatten(2), (0, 1))
    canvas.scatter_(2, _square_pixels(images, corners, patches.shape[-1]), patches.flatten(2))
    return canvas[..., :-1].view(images.shape)


def crop(images: Tensor, corners: Tensor, side: int) -> Tensor:
    """(B, C, side, side), black beyond the border."""
    canvas = functional.pad(images.flatten(2), (0, 1))
    return canvas.gather(2, _square_pixels(images, corners, side)).unflatten(2, (side, side))


def drop(images: Tensor, side: int, colour: Tensor) -> Tensor:
    """Fill a random square of each image with one colour (C, 1, 1)."""
    return paste(images, colour.expand(len(images), -1, side, side), random_corners(images, side))


def cutmix(images: Tensor, targets: Tensor) -> Batch:
    """Swap in a box from the batch's previous image. Its share of the area is uniform, before clipping."""
    scale = float(torch.rand(()).sqrt())
    height, width = (round(scale * size) for size in images.shape[2:])
    corners = random_corners(images, 0)
    corners[:, 0] -= height // 2
    corners[:, 1] -= width // 2
    box = inside(images, corners, height, width)
    share = box.float() if targets.ndim == 4 else box.float().mean((2, 3))
    return torch.where(box, images.roll(1, 0), images), targets.lerp(targets.roll(1, 0), share)


def mixup(images: Tensor, targets: Tensor, alpha: float = 0.2) -> Batch:
    share = float(torch.distributions.Beta(alpha, alpha).sample())
    return images.lerp(images.roll(1, 0), share), targets.lerp(targets.roll(1, 0), share)


def paste_regions(images: Tensor, targets: Tensor, chance: float) -> Batch:
    """Copy another image's labelled regions, with a soft rim and matched in brightness, into this share of images.

    Images with larger regions are drawn a little more often. The exponent and the rim have no recorded tuning.
    """
    origins = torch.multinomial(targets[:, 1:].sum((1, 2, 3)) ** 0.25 + 1e-6, len(images), replacement=True)
    (chosen,) = (torch.rand(len(images), device=images.device) < chance).nonzero(as_tuple=True)
    pasted, pasted_targets = images.index_select(0, chosen), targets.index_select(0, chosen)
    source, source_targets = images.index_select(0, origins[chosen]), targets.index_select(0, origins[chosen])
    regions = source_targets[:, 1:].sum(1, keepdim=True)
    # The rim is grown at a quarter of the size, which is cheap, and enlarging it again makes it soft.
    coarse = functional.max_pool2d((functional.avg_pool2d(regions, 4, ceil_mode=True) > 0.03).float(), 3, 1, 1)
    blend = functional.interpolate(coarse, images.shape[2:], mode="bilinear")
    rim = blend * (1 - regions)
    offset = ((pasted - source) * rim).sum((2, 3), keepdim=True) / (rim.sum((2, 3), keepdim=True) + 1e-3)
    pasted.lerp_(source.add_(offset).clamp_(0, 1), blend)
    return images.index_copy(0, chosen, pasted), targets.index_copy(
        0, chosen, pasted_targets.lerp_(source_targets, blend)
    )


def jitter(images: Tensor, targets: Tensor, flip: bool) -> Batch:
    """What every recipe shares: shift each image by up to a sixteenth of its side, and perhaps mirror it."""
    count, _, height, width = images.shape
    reach, device = round(min(height, width) / 16), images.device
    shifts = torch.randint(-reach, reach + 1, (2, count, 1), device=device)
    rows = (torch.arange(height, device=device) + shifts[0]).clamp_(0, height - 1)
    columns = (torch.arange(width, device=device) + shifts[1]).clamp_(0, width - 1)
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns, width - 1 - columns)
    pixels = (rows[:, :, None] * width + columns[:, None]).view(count, 1, -1)

    def move(planes: Tensor) -> Tensor:
        return planes.flatten(2).gather(2, pixels.expand(-1, planes.shape[1], -1)).view(planes.shape)

    return move(images), move(targets) if targets.ndim == 4 else targets
