"""From a bare network to a Classifier, by trying it on a few made-up inputs."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models import limits
from core.models.adapters import Adapter
from core.models.classifier import Classifier
from core.models.messages import first_line
from core.models.preprocessing import Preprocessing
from core.models.shapes import Intake, Shape, spell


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
        scores = _first_scores(adapter, x)
        notes = [*notes, *_see_through(adapter, x, scores)]
        if not torch.allclose(adapter(x), adapter(x), rtol=1e-4, atol=1e-6):
            notes.append("The model answers differently each time, as if dropout were left on. Its figures will vary.")
    classes = max(2, scores.shape[1])
    names = class_names if len(class_names) == classes else [str(number) for number in range(classes)]
    model = Classifier(adapter, intake.shape, names, notes=notes).eval()
    model.preprocess_with(Preprocessing(channels_last=intake.channels_last))
    model.origin, model.preprocessing_known = origin, False
    return model


def _first_scores(adapter: Adapter, x: Tensor) -> Tensor:
    try:
        scores = adapter.scores(x)
    except Exception as error:
        raise InputError(
            f"The model does not run on inputs of shape {spell(adapter.fed)} ({first_line(error)}). "
            "If it takes another shape, give it, as in --input-shape 3,32,32."
        ) from error
    if not isinstance(scores, Tensor) or not scores.is_floating_point() or scores.shape[:1] != (len(x),):
        raise InputError("The model does not return a score for each class of each input, so it is no classifier.")
    if sum(size > 1 for size in scores.shape[1:]) > 1:
        raise InputError(f"The model returns {spell(scores.shape[1:])} values an input, not a score for each class.")
    if not scores.isfinite().all():
        raise InputError("The model returns NaN or infinity for ordinary inputs. Its weights are probably damaged.")
    limits.require_within(scores[0].numel(), limits.CLASSES, "classes")
    return scores.reshape(len(x), -1)


def _see_through(adapter: Adapter, x: Tensor, scores: Tensor) -> list[str]:
    """Set how the adapter gets logits, and say so."""
    notes = []
    single = scores.shape[1] == 1
    in_range = bool(((scores >= 0) & (scores <= 1)).all())
    if in_range and adapter.before_squashing(x) is not None:
        adapter.output = "intercepted"
    elif in_range and (_ends_in_sigmoid(adapter, x) if single else _sums_to_one(scores)):
        adapter.output = "probabilities"
    if adapter.output != "logits":
        notes.append("The model returns probabilities. The logits behind them are used.")
    elif not single and _sums_to_one(scores.exp()):
        notes.append("The model ends in a log-softmax, which leaves the margins between its logits as they are.")
    if single:
        notes.append("The model has one output, which is read as the score of class 1 against class 0.")
    return notes


def _sums_to_one(scores: Tensor) -> bool:
    return bool((scores.sum(1) - 1).abs().max() < 1e-4)


def _ends_in_sigmoid(adapter: Adapter, x: Tensor) -> bool:
    """Compiled code cannot be intercepted, but a logit would leave [0, 1] on extreme inputs."""
    scores = adapter.scores(torch.cat([x * 1000, x * -1000]))
    return bool(((scores >= 0) & (scores <= 1)).all())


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
