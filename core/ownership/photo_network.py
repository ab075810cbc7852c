"""A pretrained network for photographs, in two parts: a trunk that stays as it is, and a top that is fine-tuned.

Real models of photographs are fine-tuned, so the references and the lab's models are too. The trunk's features can be
computed once for any number of tops.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.base.progress import Progress
from core.models.preprocessing import IMAGENET
from core.models.pretrained.names import EncoderUnavailable, is_photographs
from core.training.loop import Schedule

NETWORK = "mobilenetv3_small_100.lamb_in1k"
"""MobileNetV3-small (Howard et al., 2019): 2.5 million weights, under the Apache 2.0 licence."""
SECOND_NETWORK = "resnet18.a1_in1k"
"""ResNet-18 (He et al., 2016), under the same licence. It tells what a suspect of another family finds hard."""
SIDE = 96
FIRST_TUNED_STAGE = 4
"""Of six. Tuning from here takes a sixth of the time of tuning throughout."""
LAST_STAGE = 5
_SHIFT = 8
"""Pixels, of SIDE."""


class Trunk(nn.Module):
    """Images (B, 1 or 3, H, W) in [0, 1] -> features. It never learns, and its normalisation keeps its statistics."""

    mean: Tensor
    std: Tensor

    def __init__(self, layers: nn.Module, size: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = layers.eval().requires_grad_(False)
        self.pooling = [max(1, length // SIDE) for length in size]
        self.register_buffer("mean", torch.tensor(IMAGENET.mean)[:, None, None])
        self.register_buffer("std", torch.tensor(IMAGENET.std)[:, None, None])

    def train(self, mode: bool = True) -> "Trunk":
        return self

    def resized(self, x: Tensor) -> Tensor:
        """Pooling first stands in for antialiasing, which ONNX's exporter lacks."""
        return functional.interpolate(functional.avg_pool2d(x, self.pooling), (SIDE, SIDE), mode="bilinear")

    def features(self, resized: Tensor) -> Tensor:
        return self.layers(((resized - self.mean) / self.std).contiguous(memory_format=torch.channels_last))

    def forward(self, x: Tensor) -> Tensor:
        return self.features(self.resized(x))


class PhotoNetwork:
    def __init__(self, progress: Progress) -> None:
        """Raises EncoderUnavailable if the weights would have to be downloaded, and cannot be."""
        # timm takes seconds to import, and tables and thumbnails do without it.
        from core.models.pretrained.download import find_pretrained, load_pretrained

        self._whole = load_pretrained(NETWORK, progress)
        find_pretrained(SECOND_NETWORK, progress)

    def trunk(self, size: tuple[int, ...], first_tuned: int = FIRST_TUNED_STAGE) -> Trunk:
        """For images of this height and width."""
        whole = copy.deepcopy(self._whole)
        layers = nn.Sequential(whole.conv_stem, whole.bn1, whole.blocks[:first_tuned])
        return Trunk(layers.to(memory_format=torch.channels_last), size)

    def top(self, classes: int, first_tuned: int = FIRST_TUNED_STAGE) -> nn.Module:
        """Its last layer starts at zero, so that the first steps do not undo the pretraining."""
        whole = copy.deepcopy(self._whole)
        last = nn.utils.skip_init(nn.Linear, whole.classifier.in_features, classes)
        for weight in last.parameters():
            nn.init.zeros_(weight)
        return nn.Sequential(
            whole.blocks[first_tuned:], whole.global_pool, whole.conv_head, whole.act2, nn.Flatten(), last
        )


def network_for(shape: tuple[int, ...], progress: Progress) -> tuple[PhotoNetwork | None, list[str]]:
    """None for rows and thumbnails. None, with a note, for photographs if the weights cannot be had."""
    if not is_photographs(shape):
        return None, []
    try:
        return PhotoNetwork(progress), []
    except EncoderUnavailable as error:
        return None, [f"{error} Models were trained from nothing instead, so fewer copies can be caught."]


def fine_tuning(epochs: int) -> Schedule:
    """A common recipe."""
    return Schedule(
        epochs=epochs, batch_size=32, learning_rate=1e-3, weight_decay=0.05, filter_rate=0, full_precision=True
    )


def views_of(resized: Tensor) -> list[Tensor]:
    """The images as they are, mirrored, and each of those shifted: augmentation whose features can be kept."""
    padded = functional.pad(resized, (_SHIFT,) * 4, mode="reflect")
    return [resized, resized.flip(3), padded[..., :SIDE, :SIDE], padded[..., -SIDE:, -SIDE:].flip(3)]
