"""Loading the models, and choosing the inputs that they are all tested on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.base.errors import InputError
from core.base.source_names import told_apart
from core.data.dataset import Dataset
from core.data.labels import choose
from core.models.classifier import Classifier
from core.robustness.config import RobustnessConfig
from core.robustness.targets import named_class

Loader = Callable[..., tuple[Classifier, Dataset]]
"""`limit=` -> one model, and that many inputs matched to it."""

_SPARES = (4, 32)
"""Images are read this many times the limit at first, and then if too few of them are answered rightly."""


@dataclass(frozen=True)
class Subject:
    """One model, and the data as that model takes them."""

    name: str
    model: Classifier
    loaded: Dataset
    """All of a table. Of images, it may be only a part."""
    chosen: Dataset
    passed_over: int
    """The inputs that were replaced because this model answers them wrongly."""
    replaced: int
    """All those that were replaced, for any model's sake."""


def choose_inputs(
    sources: Sequence[object],
    loaders: Sequence[Loader],
    config: RobustnessConfig,
    limit: int | None,
    skip: int,
    read_whole: bool,
) -> list[Subject]:
    """`limit` inputs from position `skip` on: the first, or evenly spaced ones if they are in order of class.

    When distances are measured, an input that is already misclassified has none, and gives way to the next.
    """
    replaces = limit is not None and config.measures_distances
    for spares in _SPARES if replaces else (1,):
        wanted = None if limit is None or skip or read_whole else spares * limit
        pairs = [_checked(*load(limit=wanted), config) for load in loaders]
        order = _in_order_of_choice(pairs[0][1], limit, skip)[: limit and spares * limit]
        wrong = np.zeros((len(pairs), len(order)), bool)
        unfit = np.zeros(len(order), bool)
        if replaces:
            wrong, unfit = _unfit(pairs, order, config)
        if limit is None or (~unfit).sum() >= limit or len(order) < spares * limit:
            break
    # A model that gets nothing right is shown as it is.
    if unfit.all():
        unfit[:] = False
    kept = np.flatnonzero(~unfit)[:limit]
    seen = slice(kept[-1] + 1) if len(kept) == limit else slice(None)
    names = told_apart([model.name for model, _ in pairs], sources)
    subjects = []
    for (model, data), name, own in zip(pairs, names, wrong, strict=True):
        counts = int((own & unfit)[seen].sum()), int(unfit[seen].sum())
        subjects.append(Subject(name, model, data, data.take(np.sort(order[kept])), *counts))
    return subjects


def _checked(model: Classifier, data: Dataset, config: RobustnessConfig) -> tuple[Classifier, Dataset]:
    named_class(config.target, model.class_names)
    if data.y is not None and not 0 <= data.y.min() <= data.y.max() < len(model.class_names):
        raise InputError(f"{data.name} has labels that are not among the model's {len(model.class_names)} classes.")
    if data.is_images and config.fixed:
        raise InputError(f"{data.name} holds images, which have no columns to fix. Leave out --fixed.")
    if config.damage and not data.is_images:
        raise InputError(f"Everyday damage is done to images, and {data.name} is a table. Use --eps for tables.")
    return model, data if data.positions is not None else replace(data, positions=np.arange(len(data)))


def _in_order_of_choice(data: Dataset, limit: int | None, skip: int) -> np.ndarray:
    """The places in `data` of the first choices, then of the input that follows each of them, and so on."""
    assert data.positions is not None
    places = np.flatnonzero(data.positions >= skip)
    if not len(places):
        total = data.source_length or len(data)
        raise InputError(f"{data.name} has {total:,} inputs, so there is none at position {skip}.")
    if limit is None or limit >= len(places):
        return places
    if data.is_images and data.source_length is not None:
        # The reader has seen all the labels, and has already spaced the images out or not.
        in_class_order = data.positions[-1] >= len(data)
    else:
        in_class_order = isinstance(choose(len(data), 1, data.y), np.ndarray)
    if not in_class_order:
        return places
    firsts = np.arange(limit) * len(places) // limit
    ranks = np.arange(len(places))
    return places[np.argsort(ranks - firsts[np.searchsorted(firsts, ranks, "right") - 1], kind="stable")]


def _unfit(
    pairs: list[tuple[Classifier, Dataset]], order: np.ndarray, config: RobustnessConfig
) -> tuple[np.ndarray, np.ndarray]:
    """Which of these inputs each model gets wrong (M, n), and which have no distance for some model (n,)."""
    wrong, at_target = np.zeros((2, len(pairs), len(order)), bool)
    for row, (model, data) in enumerate(pairs):
        target = named_class(config.target, model.class_names)
        if data.y is not None or target is not None:
            predicted = model.logits(data.take(order).tensor()).argmax(1).numpy()
            at_target[row] = predicted == target
            if data.y is not None:
                wrong[row] = predicted != data.y[order]
    return wrong, np.logical_or.reduce(wrong | at_target)
