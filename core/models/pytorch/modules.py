"""A PyTorch module as a Classifier. A module does not declare its input, so likely shapes are tried."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import nn

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models.assemble import assemble
from core.models.classifier import Classifier
from core.models.messages import first_line
from core.models.options import ModelOptions
from core.models.shapes import Intake, Shape, find_intake, spell

_USUAL_SIDES = (28, 32, 64, 96, 128, 224)


def from_module(
    network: nn.Module,
    origin: str,
    options: ModelOptions,
    data_shape: Shape | None,
    *,
    usual: Shape | None = None,
    notes: Sequence[str] = (),
    dry_run: Callable[[nn.Module, Shape], None] = lambda network, shape: None,
) -> Classifier:
    """`usual` is the shape that its architecture is usually given. `dry_run` may refuse a shape before it is run."""
    network.float().eval()

    def complaint(intake: Intake) -> str:
        try:
            dry_run(network, intake.fed)
            with torch.no_grad(), borrowed_global_seed(0):
                network(torch.zeros(2, *intake.fed))
        except InputError:
            raise
        except Exception as error:
            return f"The model does not run on inputs of shape {spell(intake.fed)} ({first_line(error)})."
        return ""

    first = next((weight for weight in network.parameters() if weight.ndim in (2, 4)), torch.empty(0))
    complaints = []
    for intake in _likely(tuple(first.shape), options, data_shape, usual):
        complaints.append(complaint(intake))
        if not complaints[-1]:
            return assemble(network, intake, origin, notes=notes)
    if first.ndim == 4 and not options.input_shape:
        squares = [(first.shape[1], side, side) for side in _USUAL_SIDES]
        fitting = [shape for shape in squares if not complaint(Intake(shape, shape))]
        if len(fitting) == 1 and len(data_shape or fitting[0]) == 3:
            return assemble(network, Intake(fitting[0], fitting[0]), origin, notes=notes)
    reason = (
        complaints[0] if complaints else "The model does not say what size of input it takes, and there is no data."
    )
    raise InputError(f"{reason} Give the shape that it takes, as in --input-shape 3,32,32.")


def _likely(first: Shape, options: ModelOptions, data: Shape | None, usual: Shape | None) -> Iterator[Intake]:
    """`first` is the shape of the first layer's weights, whose second axis is the channels or columns that it takes."""
    given = options.input_shape
    shapes = [given] if given else [shape for shape in (data, usual) if shape]
    for shape in shapes:
        find_intake(shape, given, None)
        if len(shape) == 3 and len(first) == 4 and first[1] in (1, 3) and not given:
            shape = (first[1], *shape[1:])
        if len(shape) == 3 and options.channels_last:
            yield Intake(shape, (*shape[1:], shape[0]), channels_last=True)
        yield Intake(shape, shape)
        if len(shape) == 3 and len(first) != 4:
            yield Intake(shape, (math.prod(shape),))
    if len(first) == 2 and not given:
        intake = find_intake(first[1:], None, data)
        yield intake
        yield Intake(intake.shape, intake.shape)
