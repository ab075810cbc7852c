"""Networks that a file of weights alone may belong to: torchvision's, timm's, the samples' and the user's own."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, locate
from core.base.seeds import borrowed_global_seed
from core.data.crop import Crop
from core.models.description import Description, timm_crop
from core.models.native import read_header
from core.models.options import HUB_PREFIX
from core.models.preprocessing import Preprocessing
from core.models.shapes import Shape
from core.models.sources import sample_classifiers
from core.training.networks import build_network

_AUXILIARY = r"(^|\.)(aux\d|AuxLogits)\."
_RAW_INPUT = "_raw_input"
_TWINS = ("googlenet", "inception_v3")
"""These rescale their input if they started from the published weights, which leaves no trace in a checkpoint."""
_TIMM_ARGUMENTS = (
    *("img_size", "in_chans", "global_pool", "act_layer", "norm_layer", "output_stride", "bn_eps", "init_values"),
    *("class_token", "fc_norm", "dynamic_img_size", "dynamic_img_pad", "strict_img_size"),
)
"""What a file may pass to `timm.create_model`. Others can name files and downloads, or any amount of memory."""
_TRAINING_ONLY = r"drop|momentum|^num_classes$"
_LARGEST_ARGUMENT = 640
"""Above every fixed input that timm's classifiers publish. A transformer's tables grow with a side's fourth power."""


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
    crop: Crop | None = None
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


def named(name: str, said: Description = Description()) -> list[Architecture]:
    """What `--arch NAME` may mean. torchvision and timm share some names, for networks with other keys."""
    if name.startswith(SAMPLE_PREFIX):
        return [_sample(name)]
    if found := _published(name, said):
        return found
    raise InputError(f"{name:.100} is not the name of a torchvision or timm architecture, nor like my_net.py:Net.")


def stated(said: Description) -> list[Architecture]:
    """What the file's own name for its architecture may mean, if anything."""
    found = _published(said.arch, said) if said.arch else []
    return [each for each in found if each.name not in _TWINS]


def _published(name: str, said: Description) -> list[Architecture]:
    import timm
    from torchvision import models

    bare, _, tag = name.partition(".")
    found = []
    if bare.removesuffix(_RAW_INPUT) in models.list_models(models) and not said.arguments:
        tags = models.get_model_weights(bare.removesuffix(_RAW_INPUT)).__members__
        if not tag or tag in tags:
            variants = _torchvision(bare.removesuffix(_RAW_INPUT), tag, said.sides)
            found = [each for each in variants if each.name == name]
    if not (found and tag) and timm.is_model(name.removeprefix(HUB_PREFIX)) and ":" not in name:
        found.append(_timm(name.removeprefix(HUB_PREFIX), said))
    return found


def published_as(file_name: str) -> str:
    """Such as resnet50.IMAGENET1K_V2, for a file that still has the name under which torchvision publishes it."""
    if not re.search(r"-[0-9a-f]{8}\.pth$", file_name):
        return ""
    from torchvision import models

    for name in models.list_models(models):
        for weights in models.get_model_weights(name):
            if weights.url.endswith(f"/{file_name}"):
                return f"{name}.{weights.name}"
    return ""


def samples() -> list[Architecture]:
    """One for each different network among the samples."""
    by_plan = {read_header(locate(source)).blueprint: source for source in reversed(sample_classifiers())}
    return [_sample(source) for source in reversed(by_plan.values())]


def _sample(source: str) -> Architecture:
    header = read_header(locate(source))
    build = functools.partial(build_network, header.blueprint)
    preprocessing = Preprocessing(header.mean, header.std)
    return Architecture(source, build, shape=header.blueprint.input_shape, preprocessing=preprocessing)


def _timm(name: str, said: Description) -> Architecture:
    import timm

    try:
        settings = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise InputError(f"timm has no weights tagged {name:.100}. Leave out the part after the dot.") from error
    arguments = {key: value for key, value in said.arguments.items() if not re.search(_TRAINING_ONLY, key)}
    if settings.fixed_input_size and said.sides and said.sides != tuple(settings.input_size[1:]):
        arguments["img_size"] = said.sides[0] if len(set(said.sides)) == 1 else said.sides
    for key, value in arguments.items():
        if key not in _TIMM_ARGUMENTS or not all(map(_is_small, value if isinstance(value, list | tuple) else [value])):
            raise InputError(
                f"The file builds {name} with a setting that is not taken from files: {key:.40}={value!r:.40}. "
                "Write a function that builds it, and give --arch my_net.py:build --trust."
            )
    return Architecture(
        HUB_PREFIX + name,
        functools.partial(timm.create_model, name, **arguments),
        adaptable=True,
        shape=tuple(settings.input_size),
        preprocessing=Preprocessing(tuple(settings.mean), tuple(settings.std)),
        crop=timm_crop(vars(settings)),
    )


def _is_small(value: Any) -> bool:
    if isinstance(value, int | float):
        return 0 <= value <= _LARGEST_ARGUMENT
    return value is None or (isinstance(value, str) and bool(re.fullmatch(r"\w{0,40}", value)))


@functools.cache
def torchvision_families() -> list[list[Architecture]]:
    from torchvision import models

    def family(name: str) -> str:
        return models.get_model_builder(name).__module__

    groups = itertools.groupby(sorted(models.list_models(models), key=family), family)
    return [[each for name in names for each in _torchvision(name)] for _, names in groups]


def _torchvision(name: str, tag: str = "", sides: Shape = ()) -> Iterator[Architecture]:
    """With the preprocessing of the weights that have this tag, or else of the first that were published."""
    from torchvision import models

    weights = models.get_model_weights(name)
    published = (weights[tag] if tag else next(iter(weights))).transforms()
    side = published.crop_size[0]
    sized = {"image_size": min(sides[0], _LARGEST_ARGUMENT) if sides else side} if name.startswith("vit_") else {}

    def variant(label: str, **settings: bool) -> Architecture:
        return Architecture(
            f"{label}.{tag}" if tag else label,
            functools.partial(models.get_model, name, **sized, **settings),
            adaptable=True,
            shape=(3, side, side),
            preprocessing=Preprocessing(tuple(published.mean), tuple(published.std)),
            crop=Crop(fraction=side / published.resize_size[0], interpolation=published.interpolation.value),
            unused=_AUXILIARY,
        )

    if name not in _TWINS:
        yield variant(name)
        return
    for label, rescales in ((name, True), (name + _RAW_INPUT, False)):
        yield variant(label, aux_logits=False, init_weights=False, transform_input=rescales)
