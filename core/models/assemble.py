"""From a bare network to a Classifier, by trying it on a few made-up inputs."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models.adapters import Adapter
from core.models.classifier import Classifier
from core.models.outputs import settle_output
from core.models.preprocessing import Preprocessing
from core.models.shapes import Intake, Shape


def probes(count: int, shape: Shape) -> Tensor:
    """Noise in [0, 1] of different brightness, the same on every call: (count, *shape)."""
    noise = torch.rand(count, *shape, generator=torch.Generator().manual_seed(0))
    return noise * torch.linspace(1, 0.3, count).view(-1, *[1] * len(shape))


def require_finite(network: nn.Module) -> None:
    for key, value in network.state_dict().items():
        # Infinities are legitimate in attention masks and clipping bounds; harmful ones show in the output.
        if isinstance(value, Tensor) and value.is_floating_point() and value.isnan().any():
            raise InputError(f"The model's weights hold NaN (in {key:.80}). Its training probably diverged.")


def assemble(
    network: nn.Module, intake: Intake, origin: str, class_names: Sequence[str] = (), notes: Sequence[str] = ()
) -> Classifier:
    require_finite(network)
    adapter = Adapter(network, intake.fed).eval()
    x = probes(2, intake.fed)
    with torch.no_grad(), borrowed_global_seed(0):
        adapter.copies_input = _needs_own_input(network, x.clone())
        scores, remarks = settle_output(adapter, x)
    notes = [*notes, *remarks]
    classes = max(2, scores.shape[1])
    names = [str(number) for number in range(classes)]
    as_fed = Preprocessing(channels_last=intake.channels_last)
    model = Classifier(
        adapter, intake.shape, names, notes=notes, preprocessing=as_fed, preprocessing_known=False, origin=origin
    )
    return model.eval().named(class_names)


def _needs_own_input(network: nn.Module, x: Tensor) -> bool:
    turned = x.clone(memory_format=torch.channels_last if x.ndim == 4 else torch.preserve_format)
    try:
        network(turned)
        network(x.mT.contiguous().mT if x.ndim > 2 else x.clone())
    except RuntimeError:
        return True
    return not torch.equal(turned, x)


def own_copy(network: nn.Module) -> nn.Module:
    """A float32 copy on the CPU, so that the caller's module keeps its mode, device and gradients."""
    while isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel):
        network = network.module
    return copy.deepcopy(network).to("cpu", torch.float32)
