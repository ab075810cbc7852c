"""Putting a checkpoint's weights into the one architecture that they fit."""

from collections.abc import Iterator
from typing import NamedTuple

from torch import nn

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models.messages import needs_architecture
from core.models.pytorch import architectures
from core.models.pytorch.architectures import Architecture
from core.models.pytorch.weights import Weights, copies, misfit, needed_keys


class Fit(NamedTuple):
    architecture: Architecture
    weights: Weights
    places: list[str]
    """Where in the checkpoint such weights lie. The first are used."""
    problem: str = ""


def recognise(sets: dict[str, Weights], named: list[Architecture]) -> tuple[nn.Module, Architecture, list[str]]:
    """The loaded network, its architecture and notes. With none `named`, the samples and torchvision are searched."""
    fit = _among_named(sets, named) if named else _search(sets)
    with borrowed_global_seed(0):
        network = _adapted(fit.architecture, fit.weights, real=True)
    network.load_state_dict(fit.weights, strict=False)
    notes = (
        [] if named else [f"The file holds weights alone. Their names and shapes are those of {fit.architecture.name}."]
    )
    if len(fit.places) > 1:
        notes.append(f"The file holds {len(fit.places)} sets of weights. The first is used: {fit.places[0]:.80}.")
    return network, fit.architecture, notes


def _among_named(sets: dict[str, Weights], named: list[Architecture]) -> Fit:
    fits = []
    for architecture in named:
        fits.append(_try(architecture, sets))
        if not fits[-1].problem:
            return fits[-1]
    raise InputError(f"The weights do not fit {named[0].name}: {fits[0].problem}.")


def _search(sets: dict[str, Weights]) -> Fit:
    for candidates in (architectures.samples(), _likely_torchvision(sets)):
        fits = [fit for candidate in candidates if not (fit := _try(candidate, sets)).problem]
        if len(fits) > 1:
            names = " and ".join(fit.architecture.name for fit in fits)
            raise InputError(f"The weights fit {names}, which compute different things. Choose one with --arch.")
        if fits:
            return fits[0]
    raise needs_architecture("The file holds weights alone, and they fit no architecture that netassay recognises.")


def _likely_torchvision(sets: dict[str, Weights]) -> Iterator[Architecture]:
    """A family's networks all begin and end with the same layers, so one of them can speak for the rest."""
    keys = "".join(f".{key}\n" for weights in sets.values() for key in weights)
    for family in architectures.torchvision_families():
        first, *_, last = needed_keys(family[0].skeleton())
        if f".{first}\n" in keys and f".{last}\n" in keys:
            yield from family


def _try(architecture: Architecture, sets: dict[str, Weights]) -> Fit:
    skeleton = architecture.skeleton() if architecture.shape else architecture.build()
    keys = needed_keys(skeleton)
    found = {
        f"{label} {prefix}".strip(" ."): copy
        for label, weights in sets.items()
        for prefix, copy in copies(weights, keys, architecture.unused).items()
    }
    if not found:
        return Fit(architecture, {}, [], _key_difference(next(iter(sets.values())), keys))
    weights = next(iter(found.values()))
    skeleton = _adapted(architecture, weights, real=False) if architecture.adaptable else skeleton
    return Fit(architecture, weights, list(found), misfit(weights, skeleton))


def _key_difference(weights: Weights, keys: dict[str, str]) -> str:
    for key in keys:
        if not any(stored.endswith(key) for stored in weights):
            return f"the file has no {key} (its first key is {next(iter(weights)):.80})"
    return f"the file has {len(weights)} tensors, with layers that the network's {len(keys)} leave out"


def _adapted(architecture: Architecture, weights: Weights, *, real: bool) -> nn.Module:
    """With the checkpoint's number of classes and of input channels, as after fine-tuning."""
    if not architecture.adaptable:
        return architecture.build()
    head = next(reversed(weights.values()))
    network = (architecture.build if real else architecture.skeleton)(num_classes=len(head) if head.ndim else 1)
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d):
            stored = weights.get(f"{name}.weight", layer.weight)
            if stored.ndim == 4 and stored.shape[1] in (1, 4) and stored[:, 0].shape == layer.weight[:, 0].shape:
                layer.weight, layer.in_channels = nn.Parameter(stored.float().clone()), stored.shape[1]
            break
    return network
