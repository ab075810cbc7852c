"""PyTorch's files as Classifiers. Each way of running a file's own code is guarded here."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from core.base.errors import InputError
from core.models import limits
from core.models.adapters import AnyBatch
from core.models.assemble import assemble, own_copy
from core.models.classifier import Classifier
from core.models.description import Description, describe
from core.models.messages import NeedsTrustError, unreadable, unused_tensors
from core.models.options import ModelOptions
from core.models.pytorch import architectures, trusted
from core.models.pytorch.modules import from_module
from core.models.pytorch.pickles import Checkpoint
from core.models.pytorch.recognise import recognise
from core.models.pytorch.weights import Weights, containers, settings_in, weight_sets
from core.models.pytorch.whole import dry_run, is_module, rebuild_module
from core.models.shapes import Shape, find_intake
from core.models.sources import file_beside, folder_settings, metadata, read_json

_IMAGENET_CLASSES = 1000
_MOST_CHANNELS = 4


def read_script(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    _require_trust(options, f"{path.name} is TorchScript, which is code and can do anything when it is opened.")
    return from_module(trusted.load_script(path), "TorchScript", options, data_shape)


def read_export(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    _require_trust(options, f"{path.name} is an exported program, which can run any code when it is opened.")
    network, (batch, *sizes) = trusted.load_export(path)
    intake = find_intake(tuple(sizes), options.input_shape, data_shape)
    return assemble(AnyBatch(network, batch) if batch else network, intake, "Exported PyTorch program")


def read_safetensors(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    with unreadable(path):
        sets = weight_sets(safetensors.torch.load_file(path), _if_tensor)
    said = describe(metadata(path) | folder_settings(path))
    return _from_weights(sets, "safetensors", said, options, data_shape, _definitions(options, path))


def read_shards(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    sets = weight_sets(load_shards(path), _if_tensor)
    said = describe(folder_settings(path))
    return _from_weights(sets, "safetensors", said, options, data_shape, _definitions(options, path))


def load_shards(index: Path) -> Weights:
    """Weights that are spread over several safetensors files."""
    with unreadable(index):
        files = [file_beside(index, name) for name in sorted(set(read_json(index)["weight_map"].values()))]
        limits.require_within(sum(file.stat().st_size for file in files), limits.FILE_BYTES, "bytes")
        return {key: tensor for file in files for key, tensor in safetensors.torch.load_file(file).items()}


def read_checkpoint(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    defined = _definitions(options, path)
    beside = folder_settings(path)
    if published := architectures.published_as(path.name):
        beside["arch"] = published
    try:
        with unreadable(path):
            checkpoint = Checkpoint(path)
            stub = _first(checkpoint.content, is_module)
            network = None if stub is None else rebuild_module(checkpoint, stub).float().eval()
            sets = weight_sets(checkpoint.content, checkpoint.tensor) if network is None else {}
            said = describe(settings_in(checkpoint.content, checkpoint.tensor) | beside)
        if network is not None:
            return _from_whole(network, said, options, data_shape, dry_run=dry_run)
    except NeedsTrustError:
        if not options.trust:
            raise
        content = trusted.unpickle(path, defined)
        said = describe(settings_in(content, _if_tensor) | beside)
        if (network := _first(content, lambda value: isinstance(value, nn.Module))) is not None:
            return _from_whole(own_copy(network), said, options, data_shape)
        sets = weight_sets(content, _if_tensor)
    return _from_weights(sets, "PyTorch checkpoint", said, options, data_shape, defined)


def _require_trust(options: ModelOptions, reason: str) -> None:
    if not options.trust:
        raise NeedsTrustError(reason)


def _definitions(options: ModelOptions, model_path: Path) -> dict[str, Any]:
    """What the user's Python file defines, if the architecture names one."""
    if not options.arch or not re.search(r"\.py(:|$)", options.arch):
        return {}
    _require_trust(options, f"The architecture {options.arch:.200} is Python code, which would be run.")
    if options.arch.endswith(".py"):
        raise InputError(f"Name the class or function after the file, as in {options.arch}:Net.")
    return trusted.definitions(options.arch, model_path.parent)


def _if_tensor(value: Any) -> Tensor | None:
    return value if isinstance(value, Tensor) else None


def _first(content: Any, wanted: Any) -> Any:
    return next((value for _, value in containers(content) if wanted(value)), None)


def _stated_shape(network: nn.Module, said: Description) -> Shape | None:
    """For a network without convolutions, an `input_size` is the length of a row, which its weights show anyway."""
    first = next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None)
    return (first.in_channels, *said.sides) if first and said.sides else None


def _from_whole(
    network: nn.Module, said: Description, options: ModelOptions, data_shape: Shape | None, **guard: Any
) -> Classifier:
    stated = _stated_shape(network, said)
    shapes = (stated, data_shape) if stated else (data_shape, None)
    model = from_module(network, "Whole PyTorch module", options, shapes[0], usual=shapes[1], **guard)
    return replace(said, sides=said.sides if stated else ()).applied(model)


def _from_weights(
    sets: dict[str, Weights],
    kind: str,
    said: Description,
    options: ModelOptions,
    data_shape: Shape | None,
    defined: dict[str, Any],
) -> Classifier:
    if not sets:
        raise InputError("The file holds no weights of a network.")
    limits.require_within(
        max(sum(map(Tensor.numel, each.values())) for each in sets.values()), limits.WEIGHTS, "weights"
    )
    named = []
    if defined and options.arch:
        named = [trusted.own_architecture(options.arch, defined)]
    elif options.arch:
        named = architectures.named(said.arch if said.arch.startswith(f"{options.arch}.") else options.arch, said)
    network, fit, notes = recognise(sets, named, said)
    architecture, said = fit.architecture, _with_unused(said, fit.unused)
    origin, usual = f"{kind}, {architecture.name}", architecture.shape
    is_imagenet = architecture.adaptable and len(next(reversed(network.state_dict().values()))) == _IMAGENET_CLASSES
    if stated := _stated_shape(network, said):
        model = from_module(network, origin, options, stated, usual=usual or data_shape, notes=notes)
    else:
        said = replace(said, sides=())
        # A network that was given new classes may have been trained on images smaller than its usual ones.
        resizable = usual if architecture.adaptable and not is_imagenet else None
        small = bool(resizable and data_shape and max(data_shape) < resizable[-1])
        shape = data_shape if small or not usual else None
        model = from_module(network, origin, options, shape, usual=usual, notes=notes)
        if resizable and not options.input_shape:
            full = (model.input_shape[0], *resizable[1:])
            if not data_shape or (small and model.input_shape != full):
                model = model.replace(other_shape=full)
    published = architecture.preprocessing
    if published and len(published.mean) in (1, model.input_shape[0]):
        model = model.replace(preprocessing=model.preprocessing.with_values(published))
    if is_imagenet:
        # A tag names the very weights, and with them their preprocessing.
        model = model.replace(crop=architecture.crop, preprocessing_known="." in architecture.name)
    return said.applied(model)


def _with_unused(said: Description, unused: Weights) -> Description:
    """A mean and a deviation that lie beside the layers were the network's first step. Of the rest the user is told."""
    ending = {key.rpartition(".")[2]: key for key in unused if unused[key].numel() <= _MOST_CHANNELS}
    if "mean" in ending and "std" in ending and not said.mean:
        keys = ending["mean"], ending["std"]
        mean, std = (tuple(unused[key].float().flatten().tolist()) for key in keys)
        note = f"The file's {keys[0]:.80} and {keys[1]:.80} are taken for the input's mean and deviation."
        said = replace(said, mean=mean, std=std, notes=(*said.notes, note))
        unused = {key: tensor for key, tensor in unused.items() if key not in keys}
    if not unused:
        return said
    return replace(said, notes=(*said.notes, unused_tensors(list(unused))))
