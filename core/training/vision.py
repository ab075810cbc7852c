"""Batch-normalised networks for images of any size: small ones, and the large ones of timm and smp."""

import math

from torch import Tensor, nn
from torch.nn import functional


def _block(inputs: int, outputs: int, *, pool: bool = False, stride: int = 1) -> nn.Sequential:
    # Pooling comes first, so that the normalisation sees a quarter of the values.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        *([nn.MaxPool2d(2)] if pool else []),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _halvings(shape: tuple[int, ...], side: int) -> int:
    """How often images must be halved to come within one and a half times this side."""
    return max(0, math.ceil(math.log2(min(shape[1:]) / (1.5 * side))))


def convnet(shape: tuple[int, ...], classes: int, width: int) -> nn.Module:
    """Four convolutions and a global average. Images over 48 pixels first pass strided convolutions."""
    stem = [_block(width if index else shape[0], width, stride=2) for index in range(_halvings(shape, 32))]
    return nn.Sequential(
        *stem,
        _block(width if stem else shape[0], width, pool=True),
        _block(width, 2 * width, pool=True),
        _block(2 * width, 4 * width, pool=True),
        _block(4 * width, 4 * width),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4 * width, classes),
    )


class UNet(nn.Module):
    """Images (B, C, H, W) -> logits (B, K, H, W). It works at half size, down to about 6 pixels and back."""

    def __init__(self, shape: tuple[int, ...], classes: int, width: int) -> None:
        super().__init__()
        widths = [width * min(2**level, 4) for level in range(max(2, _halvings(shape, 6)))]
        self.down = nn.ModuleList(_block(a, b, stride=2) for a, b in zip([shape[0], *widths], widths, strict=False))
        self.bottom = _block(widths[-1], widths[-1])
        self.up = nn.ModuleList(_block(a, b) for a, b in zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.head = nn.Conv2d(width, 4 * classes, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        x, skips = images, []
        for layer in self.down:
            x = layer(x)
            skips.append(x)
        x = self.bottom(skips.pop())
        for layer in self.up:
            skip = skips.pop()
            x = functional.interpolate(layer(x), skip.shape[2:]) + skip
        return functional.pixel_shuffle(self.head(x).contiguous(), 2)[..., : images.shape[2], : images.shape[3]]


def se_resnet_50(shape: tuple[int, ...], classes: int) -> nn.Module:
    import timm

    network = timm.create_model("seresnet50", in_chans=shape[0], num_classes=classes)
    if min(shape[1:]) <= 64:
        # The ImageNet stem would shrink a small image to a few pixels before the first block.
        network.conv1 = nn.Conv2d(shape[0], 64, 3, padding=1, bias=False)
        network.maxpool = nn.Identity()
    return network


class DeepLab(nn.Module):
    """DeepLabv3+ on a ResNet-50, padded to the multiples of 16 pixels that it needs."""

    def __init__(self, shape: tuple[int, ...], classes: int) -> None:
        import segmentation_models_pytorch as smp

        super().__init__()
        self.network = smp.DeepLabV3Plus("resnet50", encoder_weights=None, in_channels=shape[0], classes=classes)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        return self.network(functional.pad(images, (0, -width % 16, 0, -height % 16)))[..., :height, :width]
