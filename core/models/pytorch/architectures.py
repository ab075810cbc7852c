"""Networks that a file of weights alone may belong to: torchvision's, timm's, the samples' and the user's own."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, locate
from core.base.seeds import borrowed_global_seed
from core.models.native import read_header
from core.models.options import HUB_PREFIX
from core.models.preprocessing import IMAGENET, Preprocessing
from core.models.shapes import Shape
from core.models.sources import sample_classifiers
from core.training.networks import build_network

_AUXILIARY = r"(^|\.)(aux\d|AuxLogits)\."
_RAW_INPUT = "_raw_input"


@dataclass(frozen=True)
class Architecture:
    name: str
    build: Callable[..., nn.Module]
    _: KW_ONLY
    adaptable: bool = False
    """Whether `build` takes `num_classes`, and the first layer may have been changed to other channels."""
    shape: Shape | None = None
    """The input that it is usually given."""
    preprocessing: Preprocessing | None = None
    crop_fraction: float = 1.0
    unused: str = r"$^"
    """Matches the keys of layers that only serve training."""

    def skeleton(self, **settings: int) -> nn.Module:
        with borrowed_global_seed(0), _WithoutWeights():
            return self.build(**settings)


class _WithoutWeights(TorchFunctionMode):
    """Layers get their weights from `torch.empty`. A wholly meta device would break RegNets, which compute widths."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.empty:
            kwargs["device"] = "meta"
        if getattr(func, "__module__", "") == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)


def named(name: str) -> list[Architecture]:
    """What `--arch NAME` may mean. torchvision and timm share some names, for networks with other keys."""
    if name.startswith(SAMPLE_PREFIX):
        return [_sample(name)]
    import timm

    found = [each for family in torchvision_families() for each in family if each.name == name]
    if timm.is_model(name.removeprefix(HUB_PREFIX)) and ":" not in name:
        found.append(_timm(name.removeprefix(HUB_PREFIX)))
    if not found:
        raise InputError(f"{name:.100} is not the name of a torchvision or timm architecture, nor like my_net.py:Net.")
    return found


def samples() -> list[Architecture]:
    """One for each different network among the samples."""
    by_plan = {read_header(locate(source)).blueprint: source for source in reversed(sample_classifiers())}
    return [_sample(source) for source in reversed(by_plan.values())]


def _sample(source: str) -> Architecture:
    header = read_header(locate(source))
    build = functools.partial(build_network, header.blueprint)
    preprocessing = Preprocessing(header.mean, header.std)
    return Architecture(source, build, shape=header.blueprint.input_shape, preprocessing=preprocessing)


def _timm(name: str) -> Architecture:
    import timm

    try:
        settings = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f"timm has no weights tagged {name:.100}. Leave out the part after the dot.") from error
    preprocessing = Preprocessing(tuple(settings.mean), tuple(settings.std))
    build = functools.partial(timm.create_model, name)
    return Architecture(
        HUB_PREFIX + name,
        build,
        adaptable=True,
        shape=tuple(settings.input_size),
        preprocessing=preprocessing,
        crop_fraction=settings.crop_pct,
    )


@functools.cache
def torchvision_families() -> list[list[Architecture]]:
    from torchvision import models

    def family(name: str) -> str:
        return models.get_model_builder(name).__module__

    groups = itertools.groupby(sorted(models.list_models(models), key=family), family)
    return [[each for name in names for each in _torchvision(name)] for _, names in groups]


def _torchvision(name: str) -> Iterator[Architecture]:
    from torchvision import models

    published = next(iter(models.get_model_weights(name))).transforms()
    side = published.crop_size[0]

    def variant(label: str, **settings: bool) -> Architecture:
        build = functools.partial(models.get_model, name, **settings)
        return Architecture(
            label,
            build,
            adaptable=True,
            shape=(3, side, side),
            preprocessing=IMAGENET,
            crop_fraction=side / published.resize_size[0],
            unused=_AUXILIARY,
        )

    if name not in ("googlenet", "inception_v3"):
        yield variant(name)
        return
    # These rescale their input if they started from the published weights, which leaves no trace in a checkpoint.
    for label, rescales in ((name, True), (name + _RAW_INPUT, False)):
        yield variant(label, aux_logits=False, init_weights=False, transform_input=rescales)
