"""A suspect is a model file, a function, or a table of answers. Each query to it is counted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from core.base.errors import InputError
from core.base.source_names import short_name, told_apart
from core.data.dataset import Dataset
from core.models.classifier import Classifier
from core.models.load import ModelSource
from core.models.options import ModelOptions
from core.models.pairing import load_pair, match_data
from core.ownership import screening
from core.ownership.answers import Answers, read_answers
from core.ownership.config import ANSWER_SUFFIXES
from core.ownership.pool import Pool, in_parts
from core.ownership.replies import as_labels, as_logits, both_classes, has_fractions, spelled

Source = str | Path | nn.Module | Callable[[np.ndarray], Any]
Sources = Source | Sequence[Source] | Mapping[str, Source]
CALL_SIZE = 256


@dataclass
class Suspect:
    """At most one of `model`, `function` and `answers` is set."""

    name: str
    class_names: tuple[str, ...]
    model: Classifier | None = None
    function: Callable[[np.ndarray], Any] | None = None
    answers: Answers | None = None
    queries: int = 0
    warning: str = ""
    """What is wrong with a function's or a table's answers."""
    notes: list[str] = field(default_factory=list)
    _said: set[str] = field(default_factory=set)
    """The labels that a function has given so far."""

    def ask_about(self, pool: Pool, asked: np.ndarray, is_easy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its replies about the examples at `asked`, and their true labels as it numbers them."""
        if self.model is not None:
            parts = (self.examples(part) for part in in_parts(pool.data.take(asked)))
            replies, labels = zip(*((self.ask(x), y) for x, y in parts), strict=True)
            return torch.cat(replies).cpu().numpy(), torch.cat(labels).cpu().numpy()
        self.queries += len(asked)
        if self.answers is not None:
            rows = np.argsort(self.answers.positions)
            values = self.answers.values[rows[np.searchsorted(self.answers.positions[rows], asked)]]
        else:
            values = self._read(np.concatenate([self._call(part.tensor()) for part in in_parts(pool.data.take(asked))]))
        where = self.answers.unclear_rows if self.answers else ""
        values, self.warning, self.notes = screening.screen(
            values, pool.labels[asked], is_easy, pool.class_names, where
        )
        return values, pool.labels[asked]

    def examples(self, data: Dataset) -> tuple[Tensor, Tensor]:
        """Inputs and true labels, as this suspect takes and numbers them."""
        if self.model is None:
            return data.tensor(), torch.tensor(data.y)
        data = matched(self.model, data)
        return data.tensor(self.model.mean.device), torch.tensor(data.y, device=self.model.mean.device)

    def ask(self, x: Tensor) -> Tensor:
        """Logits (n, K), or labels (n,) from a suspect that gives nothing more."""
        self.queries += len(x)
        if self.model is not None:
            return self._finite(self.model.logits(x))
        return torch.from_numpy(self._read(self._call(x))).to(x.device)

    def label(self, x: Tensor) -> Tensor:
        reply = self.ask(x)
        return reply.argmax(1) if reply.ndim == 2 else reply

    def differentiable(self, x: Tensor) -> Tensor:
        assert self.model is not None
        self.queries += len(x)
        return self.model(x)

    def _call(self, x: Tensor) -> np.ndarray:
        """What the function says, as it says it: (n,) or (n, K)."""
        assert self.function is not None
        replies = []
        for part in x.split(CALL_SIZE):
            reply = self.function(part.cpu().numpy().copy())
            values = reply.detach().cpu().numpy() if isinstance(reply, Tensor) else np.asarray(reply)
            if values.ndim not in (1, 2) or len(values) != len(part):
                raise InputError(f"{self.name} answered {len(part)} queries with an array of shape {values.shape}.")
            replies.append(values[:, 0] if values.shape[1:] == (1,) else values)
        return np.concatenate(replies)

    def _read(self, values: np.ndarray) -> np.ndarray:
        if values.ndim == 1 and len(self.class_names) == 2 and has_fractions(values):
            values = both_classes(values, 1, self.name)
        if values.ndim == 2:
            return as_logits(values, self.class_names, self.name)
        labels = as_labels(values, self.class_names, self.name, self._said)
        self._said.update(spelled(values).tolist())
        return labels

    def _finite(self, logits: Tensor) -> Tensor:
        if logits.isnan().any() or logits.isposinf().any():
            raise InputError(f"{self.name} gives outputs that are not finite numbers.")
        return logits


def paired(source: ModelSource, pool: Pool, options: ModelOptions) -> Classifier:
    """The loader may settle the preprocessing by accuracy, so it must see both sides alike."""
    model = load_pair(source, pool.data.take(slice(512)), options)[0]
    matched(model, pool.data.take(slice(1)))
    return model


def matched(model: Classifier, data: Dataset) -> Dataset:
    data = match_data(model, data)
    if data.y is None:
        raise InputError(f"The classes of {model.name} cannot be matched to those of {data.name}.")
    return data


def listed(sources: Sources) -> list[Source]:
    if isinstance(sources, Mapping):
        return list(sources.values())
    return list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]


def open_suspects(sources: Sources, pool: Pool | None, options: ModelOptions, device: torch.device) -> list[Suspect]:
    """Read every source now, so that a bad file is found before anything is trained. Without a pool, only names."""
    if isinstance(sources, Mapping):
        named = list(sources.items())
    else:
        given = listed(sources)
        named = list(zip(told_apart([_name_of(source) for source in given], given), given, strict=True))
    return [Suspect(name, ()) if pool is None else _open(name, source, pool, options, device) for name, source in named]


def _name_of(source: Any) -> str:
    if isinstance(source, str | Path):
        return short_name(source)
    return getattr(source, "name", None) or getattr(source, "__name__", None) or type(source).__name__


def _open(name: str, source: Any, pool: Pool, options: ModelOptions, device: torch.device) -> Suspect:
    classes = pool.class_names
    if isinstance(source, str | Path) and Path(source).suffix.lower() in ANSWER_SUFFIXES:
        return Suspect(name, classes, answers=read_answers(source, pool))
    if isinstance(source, str | Path | nn.Module):
        model = paired(source, pool, options)
        return Suspect(name, model.class_names, model=model.to(device), notes=list(model.notes))
    if not callable(source):
        raise InputError(f"{name} is not a file, a PyTorch module or a function.")
    return Suspect(name, classes, function=source)
