"""A graph as onnxruntime runs it: the check on each conversion, and the model itself where there is none.

Its memory is capped, so running it first also stops graphs that explode.
"""

import functools
import hashlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from core.base.errors import InputError
from core.models import limits
from core.models.adapters import PredictionsOnly
from core.models.messages import first_line

Feed = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From a batch (N, ...) of float32 to the graph's inputs, by name."""

_SILENT = 4
"""onnxruntime's level for fatal errors only."""
_INTERNALS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ .*\) (?=[A-Z])")
"""Error codes and C++ signatures, which would crowd the reason out of a message."""
_VALUES_A_PASS, _ROWS_A_PASS = 2**16, 1024
"""Round figures that keep a pass within the cap, even for nearest neighbours."""


@functools.cache
def _register_capped_arena() -> None:
    """Only sessions that ask for the shared allocator are affected."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    arena = onnxruntime.OrtArenaCfg({"max_mem": limits.WORKING_BYTES, "arena_extend_strategy": 1})
    onnxruntime.create_and_register_allocator(memory, arena)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if re.search("Available memory|overflow|would require more than", str(error)):
            gibibytes = limits.WORKING_BYTES / 2**30
            raise InputError(f"The model is too large: one pass needs more than {gibibytes:g} GiB.") from error
        reason = first_line(RuntimeError(_INTERNALS.sub("", str(error))))
        raise InputError(f"The ONNX file is not valid, or does not fit the input: {reason}.") from error


def as_type(values: np.ndarray, element: int) -> np.ndarray:
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element))
    if dtype.kind in "iu":
        values = np.nan_to_num(values).round().astype(np.float64).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def feed_whole(name: str, element: int, x: np.ndarray) -> dict[str, np.ndarray]:
    """With its first two arguments bound, the Feed of a graph that has one input."""
    return {name: as_type(x, element)}


@dataclass(frozen=True)
class Runtime:
    content: bytes
    feed: Feed
    batch: int | None
    """The size that the graph was exported for, if it is fixed."""
    labels: Sequence[str] = ()
    """Where the graph's second output is its own choice of class: the classes, in the order of its scores."""

    def open(self) -> onnxruntime.InferenceSession:
        _register_capped_arena()
        options = onnxruntime.SessionOptions()
        # Optimising would fold constants outside the arena, and change the arithmetic of quantised layers.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _SILENT
        options.intra_op_num_threads = torch.get_num_threads()
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        with _explained():
            return onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    def outputs(self, x: np.ndarray, session: Any = None, singly: bool = False) -> list[np.ndarray]:
        """Each of the graph's outputs for x (N, ...), as (N, ...)."""
        session = session or self.open()
        run = onnxruntime.RunOptions()
        run.log_severity_level = _SILENT
        run.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        size = self.batch or (1 if singly else max(1, min(_ROWS_A_PASS, _VALUES_A_PASS // math.prod(x.shape[1:]))))
        parts = []
        for start in range(0, len(x), size):
            group = x[start : start + size]
            padded = np.concatenate([group, group[:1].repeat(size - len(group), 0)]) if self.batch else group
            with _explained():
                found = [np.asarray(output) for output in session.run(None, self.feed(padded), run)]
                # A graph for one input may leave out the batch axis.
                found = [each if each.shape[:1] == (len(padded),) else each.reshape(len(padded), -1) for each in found]
            parts.append([each[: len(group)] for each in found])
        with _explained():
            return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def scores(self, x: np.ndarray, session: Any = None, singly: bool = False) -> np.ndarray:
        scores, *chosen = self.outputs(x, session, singly)
        if scores.dtype.kind not in "fiub":
            raise InputError("The model does not return a score for each class of each input, so it is no classifier.")
        return self._led_by(scores, chosen[0]) if chosen else scores.astype(np.float32)

    def _led_by(self, scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """An SVM chooses by votes, and not always the class with the highest score. Those two scores change places."""
        places = {label: place for place, label in enumerate(self.labels)}
        rows, winners = np.arange(len(scores)), np.array([places.get(str(label), 0) for label in chosen.ravel()])
        if scores.shape[1:] != (len(self.labels),):
            return (np.arange(len(self.labels)) == winners[:, None]).astype(np.float32)
        scores = scores.astype(np.float32)
        # A forest's shares are sums, which can end just outside [0, 1].
        if np.allclose(scores.sum(1), 1, atol=1e-4) and scores.min() > -1e-4:
            scores = scores.clip(0, 1)
        best = scores.argmax(1)
        scores[rows, winners], scores[rows, best] = scores[rows, best], scores[rows, winners]
        return scores


class Unconverted(PredictionsOnly):
    """Runs on the CPU, wherever its inputs lie."""

    def __init__(self, runtime: Runtime, operators: Sequence[str], singly: bool) -> None:
        super().__init__()
        self.runtime, self.operators, self.singly = runtime, tuple(operators), singly
        self.session: Any = None
        # A fingerprint cannot see into onnxruntime.
        self.register_buffer("digest", torch.tensor(list(hashlib.sha256(runtime.content).digest()), dtype=torch.uint8))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"session": None}

    def describe_steps(self) -> list[tuple[str, tuple[int, ...], int]]:
        return [(operator, (), 0) for operator in self.operators]

    def forward(self, x: Tensor) -> Tensor:
        self.session = self.session or self.runtime.open()
        values = x.detach().float().cpu().numpy()
        scores = self.runtime.scores(values if len(x) else np.zeros((1, *x.shape[1:])), self.session, self.singly)
        return torch.from_numpy(scores[: len(x)]).to(x.device)
