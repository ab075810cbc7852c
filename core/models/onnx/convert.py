"""A graph as a PyTorch module, and the checks that it computes what onnxruntime does."""

import contextlib
import math
from dataclasses import dataclass

import onnx
import torch
from onnx import TensorProto
from torch import Tensor, nn

from core.base.errors import InputError
from core.models.adapters import Adapter, AnyBatch
from core.models.assemble import assemble
from core.models.classifier import Classifier
from core.models.messages import first_line
from core.models.onnx.fuse import fuse
from core.models.onnx.operators import OPERATORS, STEPPED
from core.models.onnx.program import Interpreter, Program
from core.models.onnx.runtime import Unconverted
from core.models.onnx.trace import graphs, trace
from core.models.shapes import Intake

_TOLERANCE, _COARSE_TOLERANCE = 1e-3, 0.05
"""The allowed gap from onnxruntime, over the largest output: for float32, and for float16 or quantised graphs.
Round numbers, with no recorded tuning."""
_VALUES_TO_COMPARE, _FEWEST_TO_COMPARE = 2**18, 4
"""Of the user's data: round figures that come to four photographs, or all the rows that are checked."""


class NotConverted(Exception):
    """Its message says why, after "because"."""


def without_gradients(reason: object) -> str:
    return (
        f"The model runs in onnxruntime, without gradients, because {reason}. Its accuracy, everyday damage, attacks "
        "that only ask it questions, and ownership can be tested. CLEVER and proofs cannot."
    )


@dataclass(frozen=True)
class Original:
    """The graph that a Classifier's network was converted from. It is that Classifier's `recheck`."""

    network: Unconverted
    tolerance: float

    @torch.no_grad()
    def __call__(self, model: Classifier, x: Tensor) -> Classifier:
        """Noise misses what only real values bring out, such as a code for a gap. Then the original takes over."""
        adapter = model.network
        assert isinstance(adapter, Adapter)
        count = max(_FEWEST_TO_COMPARE, _VALUES_TO_COMPARE // math.prod(model.input_shape))
        fed = model.prepared(x[:count]).reshape(-1, *adapter.fed)
        expected = torch.from_numpy(self.network.runtime.scores(fed.numpy(), singly=self.network.singly)).flatten()
        if _agree(adapter.scores(fed).flatten(), expected, self.tolerance):
            return model
        exact = assemble(self.network, Intake(model.input_shape, adapter.fed), model.origin)
        note = without_gradients("on these data its PyTorch form answers differently")
        return model.replace(network=exact.network, recheck=None).noting(note)


@torch.no_grad()
def convert(model: onnx.ModelProto, input_name: str, batches: Tensor, expected: Tensor) -> tuple[nn.Module, float]:
    """The module and its tolerance. batches (G, B, ...) are G inputs of the size that the graph takes."""
    used = {node.op_type for graph in graphs(model.graph) for node in graph.node}
    if any(name.startswith("TreeEnsemble") for name in used):
        raise NotConverted("it is made of decision trees")
    if unknown := used - {*OPERATORS, "Constant", "If"}:
        raise NotConverted(f"netassay has no PyTorch form of {', '.join(sorted(unknown)):.200}")
    try:
        program = fuse(trace(model, input_name, batches[0]))
        network, found = _batched(program, batches)
    except InputError:
        raise
    except Exception as error:
        raise NotConverted(f"one of its steps has no PyTorch form here ({first_line(error)})") from error
    halved = any(stored.data_type == TensorProto.FLOAT16 for stored in model.graph.initializer)
    coarse = halved or any(step.operator in STEPPED for step in program.steps)
    tolerance = _COARSE_TOLERANCE if coarse else _TOLERANCE
    if not _agree(found.flatten(), expected.flatten(), tolerance):
        raise NotConverted("its PyTorch form answers differently")
    return network, tolerance


def _batched(program: Program, batches: Tensor) -> tuple[nn.Module, Tensor]:
    """A module for any batch size, and its output on all the batches at once."""
    fixed, x = Interpreter(program), batches.flatten(0, 1)
    one_by_one = torch.stack([fixed(batch) for batch in batches]).reshape(len(x), -1)
    # Inputs that leak into each other show only as a share of how much their outputs differ.
    tolerance = (0.01 * one_by_one.std(0).max() / one_by_one.abs().max()).nan_to_num().clamp(1e-6, 1e-4).item()
    # The range that this operator takes from its input would mix the inputs of a batch.
    if not any(step.operator == "DynamicQuantizeLinear" for step in program.steps):
        with contextlib.suppress(RuntimeError, IndexError):
            free = Interpreter(program.with_free_batch())
            found = free(x)
            if len(found) == len(x) and _agree(found.reshape(len(x), -1), one_by_one, tolerance):
                return free, found
    vectorised = AnyBatch(fixed, batches.shape[1])
    return vectorised, vectorised(x)


def _agree(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    return found.shape == expected.shape and bool((found - expected).abs().max() <= tolerance * expected.abs().max())
