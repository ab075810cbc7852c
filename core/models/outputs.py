"""Finding the logits in what a network returns, by trying it on a few made-up inputs."""

import re

import torch
from torch import Tensor

from core.base.errors import InputError
from core.models import limits
from core.models.adapters import Adapter, before_second_softmax
from core.models.messages import first_line
from core.models.shapes import spell

_LAYER_WITH_WEIGHTS = re.compile("mm|mv|linear|conv", re.IGNORECASE)
_BATCH_EFFECT = 0.1
"""The share of the logits' range by which an input's companions may move them. A round figure between two cases:
quantising by batch, which is harmless, rounds to a 255th at each layer.
Normalising by batch moves the logits by about their whole range."""


def settle_output(adapter: Adapter, x: Tensor) -> tuple[Tensor, list[str]]:
    """Set how the adapter gets logits. Returns the network's own scores for x, (N, K), and notes on what was done."""
    notes = _choose_output(adapter, x)
    scores = adapter.scores(x).reshape(len(x), -1)
    if not scores.isfinite().all():
        raise InputError("The model returns NaN or infinity for ordinary inputs. Its weights are probably damaged.")
    limits.require_within(scores.shape[1], limits.CLASSES, "classes")
    return scores, [*notes, *_see_through(adapter, x, scores), *_check_steadiness(adapter, x)]


def _choose_output(adapter: Adapter, x: Tensor) -> list[str]:
    try:
        outputs = adapter.outputs(x)
    except Exception as error:
        raise InputError(
            f"The model does not run on inputs of shape {spell(adapter.fed)} ({first_line(error)}). "
            "If it takes another shape, give it, as in --input-shape 3,32,32."
        ) from error
    by_input = {name: out for name, out in outputs.items() if out.is_floating_point() and out.shape[:1] == (len(x),)}
    if not by_input:
        raise InputError("The model does not return a score for each class of each input, so it is no classifier.")
    widths = {name: out[0].numel() for name, out in by_input.items() if sum(size > 1 for size in out.shape[1:]) <= 1}
    if not widths:
        shape = next(iter(by_input.values())).shape[1:]
        raise InputError(f"The model returns {spell(shape)} values an input, not a score for each class.")
    if len(widths) == 1:
        (adapter.chosen,) = widths
        return []
    features = _features(adapter, x, list(widths))

    def unlikeliness(name: str) -> tuple[bool, bool, bool, int]:
        return name.lower() != "logits", name in features, widths[name] == 1, widths[name]

    adapter.chosen = min(widths, key=unlikeliness)
    return [
        f"Of the model's {len(outputs)} outputs, output {adapter.chosen:.80} is taken for the scores of its classes. "
        "If another holds them, have the model return only that one."
    ]


@torch.enable_grad()
def _features(adapter: Adapter, x: Tensor, names: list[str]) -> set[str]:
    """The outputs that are a stage on the way to another: it has passed all their layers, and more."""
    outputs = adapter.outputs(x.clone().requires_grad_().clone())
    layers = {name: _layers_behind(outputs[name]) for name in names}
    return {name for name in names if any(layers[name] < other for other in layers.values())}


def _layers_behind(output: Tensor) -> set[torch.autograd.graph.Node]:
    seen, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]
    return {node for node in seen if _LAYER_WITH_WEIGHTS.search(node.name())}


def _see_through(adapter: Adapter, x: Tensor, scores: Tensor) -> list[str]:
    """Set how the adapter undoes the softmaxes and sigmoids at the network's end, and say so."""
    notes = []
    single = scores.shape[1] == 1
    squashes = adapter.squashes(x)
    # A log-softmax alone only shifts the logits, so there is nothing to undo.
    if any(call.name != "log_softmax" for call in squashes):
        adapter.output = "intercepted"
    elif _within_unit_range(scores) and single and _within_unit_range(_extreme_scores(adapter, x)):
        adapter.output = "probabilities"
    elif _within_unit_range(scores) and not single and _sums_to_one(scores):
        adapter.output = "probabilities twice" if _is_second_softmax(_extreme_scores(adapter, x)) else "probabilities"

    if adapter.output == "probabilities twice" or (adapter.output == "intercepted" and len(squashes) > 1):
        notes.append("The model applies a softmax or sigmoid twice over. The logits before the first are used.")
    elif adapter.output != "logits":
        notes.append("The model returns probabilities. The logits behind them are used.")
    elif not single and _sums_to_one(scores.exp()):
        notes.append("The model ends in a log-softmax, which leaves the margins between its logits as they are.")
    if single:
        notes.append("The model has one output, which is read as the score of class 1 against class 0.")
    return notes


def _extreme_scores(adapter: Adapter, x: Tensor) -> Tensor:
    """Compiled code cannot be intercepted, but on extreme inputs its last step shows in the range of its scores."""
    return adapter.scores(torch.cat([x * 1000, x * -1000])).reshape(2 * len(x), -1)


def _within_unit_range(scores: Tensor) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def _sums_to_one(scores: Tensor) -> bool:
    return bool((scores.sum(1) - 1).abs().max() < 1e-4)


def _is_second_softmax(extreme: Tensor) -> bool:
    """Whether the softmax's own inputs were probabilities, some of them certain."""
    inner = before_second_softmax(extreme)
    return bool(inner.min() > -1e-5 and inner.max() > 0.99)


def _check_steadiness(adapter: Adapter, x: Tensor) -> list[str]:
    """An input must get one answer, whenever it is asked and whatever shares its batch."""
    logits, again = adapter(x), adapter(x)
    in_company = adapter(torch.cat([x, 2 - 3 * x[:1]]))[: len(x)]
    # Where the model is random, one repeat shows only roughly how far it moves by itself.
    allowed = _BATCH_EFFECT * (logits.max() - logits.min()) + 5 * (again - logits).abs().max() + 1e-5
    if (in_company - logits).abs().max() > allowed:
        raise InputError(
            "The model's answer for one input depends on the other inputs in its batch, so no input can be judged by "
            "itself. The usual causes are batch normalisation without running statistics, an export in training "
            "mode, and a softmax along the batch. Mend that, call eval(), and save the model again."
        )
    if torch.allclose(logits, again, rtol=1e-4, atol=1e-6):
        return []
    return ["The model answers differently each time, as if dropout were left on. Its figures will vary."]
