"""Do a function's or a table's answers make sense? Only the true labels are used, never the sides."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from core.data import limits
from core.models.check import near_chance
from core.models.classifier import Classifier
from core.models.labels import assign_outputs, is_better_order
from core.ownership.replies import understood

MOST_UNCLEAR = 0.02
"""Up to this share, answers that were not understood get only a note. A round figure."""
_FEWEST_EASY = 20
"""With fewer, an honest model could be near chance by luck. A round figure."""
_REMEDY = "Check that each answer belongs to its query, and that the model gets its inputs as it expects them."


class Screened(NamedTuple):
    replies: np.ndarray
    """In the order of the classes."""
    warning: str
    notes: list[str]


def screen(
    replies: np.ndarray, labels: np.ndarray, is_easy: np.ndarray, class_names: tuple[str, ...], unclear_rows: str
) -> Screened:
    """`replies` are labels (n,) or logits (n, K). They are judged on the easy examples, where any model does well."""
    clear = understood(replies)
    warnings: list[str] = []
    notes: list[str] = []
    if not clear.all():
        sentence = _unclear(int((~clear).sum()), len(clear), unclear_rows)
        (warnings if (~clear).mean() > MOST_UNCLEAR else notes).append(sentence)
    easy = clear & is_easy
    if (replies[clear] == replies[clear][:1]).all():
        warnings.append(f"It gives the same answer to every query. {_REMEDY}")
    elif easy.sum() >= _FEWEST_EASY and len(np.unique(labels[easy])) > 1:
        if (order := _better_order(_predictions(replies[easy], labels[easy]), labels[easy], class_names)) is not None:
            replies = _in_order(replies, order)
            notes.append(_order_note(order, class_names))
        if _is_near_chance(_predictions(replies[easy], labels[easy]), labels[easy], class_names):
            warnings.append(f"Its answers are hardly better than guesses, even on easy examples. {_REMEDY}")
    return Screened(replies, " ".join(warnings), notes)


def _unclear(count: int, total: int, rows: str) -> str:
    return (
        f"{count:,} of its {total:,} answers {'was' if count == 1 else 'were'} not understood and left out"
        f"{f' ({rows})' if rows else ''}. Each must be one of the data's classes, or a probability for every class. "
        "The p-value holds only if nobody chose the gaps."
    )


def _predictions(replies: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Classes (n,) from labels, or from logits once their bias is gone: a model of a rare class may never name it."""
    if replies.ndim == 1:
        return replies
    own = replies[:, : labels.max() + 1]
    return (own - np.mean([own[labels == label].mean(0) for label in np.unique(labels)], 0)).argmax(1)


def _better_order(predicted: np.ndarray, labels: np.ndarray, class_names: tuple[str, ...]) -> np.ndarray | None:
    """(K,): the output that stands for each class, if the answers plainly follow the classes in another order."""
    if len(np.unique(labels)) < len(class_names):
        return None
    found = assign_outputs(predicted, labels)
    if not is_better_order(found, predicted, labels, labels):
        return None
    return np.array([found.outputs[label] for label in range(len(class_names))])


def _in_order(replies: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Labels or logits with the outputs `order` first. Answers that were not understood stay so."""
    if replies.ndim == 2:
        return np.concatenate([replies[:, order], replies[:, len(order) :]], 1)
    return np.where(replies >= 0, np.argsort(order)[replies], -1)


def _order_note(order: np.ndarray, class_names: tuple[str, ...]) -> str:
    pairs = zip((class_names[output] for output in order), class_names, strict=True)
    moved = [f"“{said}” as “{meant}”" for said, meant in pairs if said != meant]
    return f"Its answers plainly follow the classes in another order, and were read so: {limits.some(moved)}."


def _is_near_chance(predicted: np.ndarray, labels: np.ndarray, class_names: tuple[str, ...]) -> bool:
    answerer = Classifier(nn.Identity(), (1,), class_names)
    return bool(near_chance(answerer, torch.from_numpy(predicted), torch.from_numpy(labels)))
