"""PyTorch's files as Classifiers. Each way of running a file's own code is guarded here."""

import re
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from core.base.errors import InputError
from core.models import limits
from core.models.adapters import AnyBatch
from core.models.assemble import assemble, own_copy
from core.models.classifier import Classifier
from core.models.messages import NeedsTrustError, unreadable
from core.models.options import ModelOptions
from core.models.pytorch import architectures, trusted
from core.models.pytorch.modules import from_module
from core.models.pytorch.pickles import Checkpoint
from core.models.pytorch.recognise import recognise
from core.models.pytorch.weights import Weights, containers, weight_sets
from core.models.pytorch.whole import dry_run, is_module, rebuild_module
from core.models.shapes import Shape, find_intake

_IMAGENET_CLASSES = 1000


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
    return _from_weights(sets, "safetensors", options, data_shape, _definitions(options, path))


def read_checkpoint(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    defined = _definitions(options, path)
    try:
        with unreadable(path):
            checkpoint = Checkpoint(path)
            stub = _first(checkpoint.content, is_module)
            network = None if stub is None else rebuild_module(checkpoint, stub).float().eval()
            sets = weight_sets(checkpoint.content, checkpoint.tensor) if network is None else {}
        if network is not None:
            return from_module(network, "Whole PyTorch module", options, data_shape, dry_run=dry_run)
    except NeedsTrustError:
        if not options.trust:
            raise
        content = trusted.unpickle(path, defined)
        if (network := _first(content, lambda value: isinstance(value, nn.Module))) is not None:
            return from_module(own_copy(network), "Whole PyTorch module", options, data_shape)
        sets = weight_sets(content, _if_tensor)
    return _from_weights(sets, "PyTorch checkpoint", options, data_shape, defined)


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


def _from_weights(
    sets: dict[str, Weights], kind: str, options: ModelOptions, data_shape: Shape | None, defined: dict[str, Any]
) -> Classifier:
    if not sets:
        raise InputError("The file holds no weights of a network.")
    limits.require_within(
        max(sum(map(Tensor.numel, each.values())) for each in sets.values()), limits.WEIGHTS, "weights"
    )
    named = []
    if options.arch:
        named = [trusted.own_architecture(options.arch, defined)] if defined else architectures.named(options.arch)
    network, architecture, notes = recognise(sets, named)
    usual = architecture.shape
    is_imagenet = architecture.adaptable and len(next(reversed(network.state_dict().values()))) == _IMAGENET_CLASSES
    # A network that was given new classes may have been trained on images smaller than its usual ones.
    small = bool(architecture.adaptable and usual and data_shape and max(data_shape) < usual[-1] and not is_imagenet)
    shape = data_shape if small or not usual else None
    model = from_module(network, f"{kind}, {architecture.name}", options, shape, usual=usual, notes=notes)
    if small and usual and not options.input_shape and model.input_shape[1:] != usual[1:]:
        model = model.replace(other_shape=(model.input_shape[0], *usual[1:]))
    if architecture.adaptable and usual and not (data_shape or options.input_shape or is_imagenet):
        model = model.replace(other_shape=model.input_shape)
    published = architecture.preprocessing
    if published and len(published.mean) in (1, model.input_shape[0]):
        model = model.replace(preprocessing=model.preprocessing.with_values(published))
    return model.replace(crop_fraction=architecture.crop_fraction if is_imagenet else None)
