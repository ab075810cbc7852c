"""A copy of a model that gives the same logits, arranged for many fast passes."""

from collections import Counter
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from core.models.classifier import Classifier


def streamlined(model: Classifier, example: Tensor) -> Classifier:
    """Frozen, on the example's device, with batch normalisation folded away and channels last where that works."""
    plain = deepcopy(model).to(example.device).eval().requires_grad_(False)
    if not model.takes_images or not any(weight.ndim == 4 for weight in plain.state_dict().values()):
        return plain
    fast = deepcopy(plain)
    try:
        _fold_batch_norms(fast, example)
        fast.to(memory_format=torch.channels_last).requires_grad_(False)
        expected, got = plain.logits(example), fast.logits(example)
    except RuntimeError:
        # Networks that flatten with .view() cannot take channels-last tensors.
        return plain
    return fast if (got - expected).abs().max() <= 1e-3 * expected.abs().max() else plain


def _fold_batch_norms(model: nn.Module, example: Tensor) -> None:
    """One pass shows which convolution feeds which normalisation. Unlike tracing, that works for any forward()."""
    names = {module: name for name, module in model.named_modules() if type(module) in (nn.Conv2d, nn.BatchNorm2d)}
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    hooks = [
        module.register_forward_hook(lambda module, inputs, output: calls.append((module, inputs[0], output)))
        for module in names
    ]
    with torch.no_grad():
        model(example[:1])
    for hook in hooks:
        hook.remove()
    uses = Counter(module for module, _, _ in calls)
    makers = {id(output): module for module, _, output in calls if isinstance(module, nn.Conv2d)}
    for norm, source, _ in calls:
        conv = makers.get(id(source))
        if isinstance(norm, nn.BatchNorm2d) and norm.track_running_stats and conv and uses[conv] == uses[norm] == 1:
            model.set_submodule(names[conv], fuse_conv_bn_eval(conv, norm))
            model.set_submodule(names[norm], nn.Identity())
