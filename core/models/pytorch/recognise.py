"""Putting a checkpoint's weights into the one architecture that they fit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from torch import nn

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models.description import Description
from core.models.messages import first_line, needs_architecture
from core.models.pytorch import architectures
from core.models.pytorch.architectures import Architecture
from core.models.pytorch.weights import Weights, copies, misfit, needed_keys


class Fit(NamedTuple):
    architecture: Architecture
    weights: Weights
    places: list[str]
    """Where in the checkpoint such weights lie. The first are used."""
    unused: Weights
    """What the checkpoint holds beside them."""
    problem: str = ""


def recognise(
    sets: dict[str, Weights], named: list[Architecture], said: Description
) -> tuple[nn.Module, Fit, list[str]]:
    """The loaded network, how it fits, and notes.

    With no architecture `named`, the file's own word is taken. Failing that, the samples and torchvision are searched.
    """
    notes = []
    fit = _among(sets, named or architectures.stated(said))
    if named and fit and fit.problem:
        raise InputError(f"The weights do not fit {named[0].name}: {fit.problem}.")
    if not fit or fit.problem:
        why = f"its weights do not fit that ({fit.problem})" if fit else "that does not settle which network it is"
        remark = f" It calls its architecture {said.arch}, but {why}." if said.arch else ""
        fit = _search(sets, remark)
        notes.append(
            f"The file holds weights alone. Their names and shapes are those of {fit.architecture.name}.{remark}"
        )
    elif named and said.arch and said.arch.partition(".")[0] not in re.split("[/.:]", fit.architecture.name):
        notes.append(f"The file calls its architecture {said.arch}. {fit.architecture.name} is used, as you asked.")
    with borrowed_global_seed(0):
        network = _adapted(fit.architecture, fit.weights, real=True)
    network.load_state_dict(fit.weights, strict=False)
    if len(fit.places) > 1:
        notes.append(f"The file holds {len(fit.places)} sets of weights. The first is used: {fit.places[0]:.80}.")
    return network, fit, notes


def _among(sets: dict[str, Weights], named: list[Architecture]) -> Fit | None:
    """The first that fits, or else the first."""
    fits = []
    for architecture in named:
        try:
            fits.append(_try(architecture, sets))
        except InputError:
            raise
        except Exception as error:
            fits.append(Fit(architecture, {}, [], {}, f"it cannot be built so: {first_line(error)}"))
        if not fits[-1].problem:
            return fits[-1]
    return fits[0] if fits else None


def _search(sets: dict[str, Weights], remark: str) -> Fit:
    for candidates in (architectures.samples(), _likely_torchvision(sets)):
        fits = [fit for candidate in candidates if not (fit := _try(candidate, sets)).problem]
        if len(fits) > 1:
            names = " and ".join(fit.architecture.name for fit in fits)
            raise InputError(f"The weights fit {names}, which compute different things. Choose one with --arch.")
        if fits:
            return fits[0]
    raise needs_architecture(
        f"The file holds weights alone, and they fit no architecture that netassay recognises.{remark}"
    )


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
        return Fit(architecture, {}, [], {}, _key_difference(next(iter(sets.values())), keys))
    weights = next(iter(found.values()))
    skeleton = _adapted(architecture, weights, real=False) if architecture.adaptable else skeleton
    used = {id(tensor) for copy in found.values() for tensor in copy.values()}
    unused = {
        key: tensor
        for stored in sets.values()
        for key, tensor in stored.items()
        if id(tensor) not in used and not key.endswith("num_batches_tracked")
    }
    return Fit(architecture, weights, list(found), unused, misfit(weights, skeleton))


def _key_difference(weights: Weights, keys: dict[str, str]) -> str:
    for key in keys:
        if not any(stored.endswith(key) for stored in weights):
            return f"the file has no {key} (its first key is {next(iter(weights)):.80})"
    spare = [stored for stored in weights if stored.endswith(("weight", "bias")) and not stored.endswith(tuple(keys))]
    such_as = f", such as {spare[0]:.80}" if spare else ""
    return f"the file has layers that the network lacks{such_as}, and would compute something else without them"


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
