"""The network that a run starts from, and the pretrained encoder that teaches it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from torch import nn

from core.augmentation.config import AugmentConfig
from core.augmentation.labels import one_hot
from core.augmentation.learners import FineTuned, FromScratch, OnFrozenEncoder
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.progress import Progress
from core.base.seeds import borrowed_global_seed
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.models.load import ModelSource
from core.models.options import AS_SAVED, HUB_PREFIX
from core.models.pretrained.download import load_pretrained
from core.models.pretrained.encoder import Encoder
from core.models.pretrained.names import DEFAULT_ENCODER, is_photographs
from core.training.calibration import last_linear
from core.training.features import size_near
from core.training.linear_head import fit_linear_head
from core.training.networks import Blueprint, build_network
from core.training.on_encoder import OnEncoder, Trunk, build_top, fix_size

THUMBNAIL_TEACHER = "mobilenetv4_conv_small.e2400_r224_in1k"
"""MobileNetV4 (Qin et al., 2024), Apache 2.0. At 96 pixels it costs a seventh of what DINOv2-S does at 56."""
SMALLEST_SIDE = 96
"""Smaller images are enlarged for a pretrained network, which otherwise ends on two places a side."""


@dataclass(frozen=True)
class Pretrained:
    """An encoder that is ready for the run's images."""

    name: str
    encoder: Encoder
    trunk: Trunk

    def learner(self, data: Dataset, class_names: tuple[str, ...]) -> OnFrozenEncoder:
        with torch.no_grad():
            features = tuple(self.trunk(torch.zeros(1, *data.shape, device=self.encoder.device)).shape[1:])
        name, blueprint = self.name.removeprefix(HUB_PREFIX), None
        if timm.is_model(name):
            blueprint = Blueprint(
                architecture="encoder-decoder" if self.trunk.dense else "encoder-head",
                input_shape=data.shape,
                classes=len(class_names),
                width=features[0],
                backbone=name,
                size=self.trunk.size,
            )
        with borrowed_global_seed(0):
            top = build_top(features[0], data.shape[0], len(class_names), self.trunk.dense)
        model = Classifier(OnEncoder(self.trunk, top), data.shape, class_names, reading=data.reading)
        title = f"a new {'decoder' if self.trunk.dense else 'head'} on pretrained {self.title}"
        return OnFrozenEncoder(title, model.to(self.encoder.device).eval(), blueprint, self.trunk, features)

    @property
    def title(self) -> str:
        return {DEFAULT_ENCODER: "DINOv2-S", THUMBNAIL_TEACHER: "MobileNetV4"}.get(self.name, Path(self.name).name)


def load_encoder(
    name: str | None, shape: tuple[int, ...], device: torch.device, progress: Progress, *, dense: bool, teaches: bool
) -> Pretrained:
    """`teaches`: it only teaches another network, so on thumbnails a cheap one serves."""
    if shape[0] not in (1, 3):
        raise InputError(f"Pretrained networks take grey or colour images, and these have {shape[0]} channels.")
    name = name or (THUMBNAIL_TEACHER if teaches and not is_photographs(shape) else DEFAULT_ENCODER)
    encoder = Encoder.load(name, device, progress)
    if dense and not hasattr(encoder.network, "forward_intermediates"):
        raise InputError(f"timm gives no patch features for {name}. Try {DEFAULT_ENCODER}.")
    trunk = Trunk(encoder.network, shape, _size_for(encoder.network, shape), dense)
    return Pretrained(name, encoder, trunk.to(device).eval())


def _size_for(network: nn.Module, shape: tuple[int, ...]) -> tuple[int, int]:
    return size_near(network, (max(SMALLEST_SIDE, shape[1]), max(SMALLEST_SIDE, shape[2])))


def from_scratch(some: Dataset, class_names: tuple[str, ...], config: AugmentConfig, segments: bool) -> FromScratch:
    """`some` are training images, whose mean and deviation the network takes out."""
    small = "unet" if segments else "convnet"
    is_small = config.network not in ("se-resnet-50", "deeplabv3+")
    blueprint = Blueprint(
        architecture=small if is_small else config.network,
        input_shape=some.shape,
        classes=len(class_names),
        width=config.width or (32 if some.shape[0] > 1 and not segments else 16),
    )
    pixels = some.tensor().numpy()
    model = Classifier(
        build_network(blueprint),
        some.shape,
        class_names,
        mean=pixels.mean((0, 2, 3), dtype=np.float64).tolist(),
        std=np.maximum(pixels.std((0, 2, 3), dtype=np.float64), 0.01).tolist(),
        reading=some.reading,
    )
    title = f"{'a small network' if is_small else config.network} trained from scratch"
    return FromScratch(title, model.to(choose_device(config.device)).eval(), blueprint, segments)


def timm_name(source: ModelSource | None) -> str | None:
    """NAME, if the source is timm/NAME or timm's bare name for a network, and no file."""
    if not isinstance(source, str) or Path(source).exists():
        return None
    name = source.removeprefix(HUB_PREFIX)
    return name if timm.is_model(name) and ":" not in name else None


def from_timm(name: str, image_shape: tuple[int, ...], progress: Progress) -> tuple[Classifier, Blueprint]:
    """The published network near this size, with a last layer that is yet to be fitted."""
    network = load_pretrained(name, progress)
    with borrowed_global_seed(0):
        network.reset_classifier(2)
    settings = network.pretrained_cfg
    size = _size_for(network, image_shape)
    fix_size(network, size)
    shape = (len(settings["mean"]), *size)
    model = Classifier(network, shape, ("0", "1"), mean=settings["mean"], std=settings["std"], name=name)
    return model.eval(), Blueprint(architecture="timm", input_shape=shape, classes=2, width=1, backbone=name)


def with_new_head(learner: FineTuned, training: Dataset, progress: Progress) -> FineTuned:
    """Its last layer is replaced by one fitted to these images' classes, which fine-tuning then starts from."""
    model, classes = learner.model, len(training.class_names)
    layer = last_linear(model)
    if layer is None or layer.out_features != len(model.class_names):
        raise InputError(
            f"{model.name} has other classes than {training.name}, and no last linear layer that could be replaced. "
            "Give it as PyTorch weights, or give data with its own classes."
        )
    seen: list[torch.Tensor] = []
    with layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1).cpu())):
        for start in range(0, len(training), 64):
            progress(start / len(training), "Fitting a last layer to your classes")
            model.logits(training.take(slice(start, start + 64)).tensor())
    assert training.y is not None
    head = fit_linear_head(torch.cat(seen).numpy(), one_hot(training.y, classes)).to(model.mean.device)
    layer.weight, layer.bias, layer.out_features = nn.Parameter(head.weight), nn.Parameter(head.bias), classes
    renamed = model.replace(
        class_names=training.class_names,
        reading=training.reading,
        options=model.options.model_copy(update={"classes": AS_SAVED.classes}),
        recheck=None,
    )
    blueprint = learner.blueprint and learner.blueprint.model_copy(update={"classes": classes})
    return FineTuned(learner.title, renamed.to(model.mean.device).eval(), blueprint, has_new_head=True)
