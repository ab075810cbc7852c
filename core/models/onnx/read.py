"""An ONNX file as a Classifier, converted and then checked against onnxruntime."""

import contextlib
import math
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import TensorProto
from torch import Tensor, nn

from core.base.errors import InputError
from core.base.formats import opening_stored
from core.data.reading import Reading
from core.models import limits
from core.models.adapters import AnyBatch
from core.models.assemble import assemble, probes
from core.models.classifier import Classifier
from core.models.messages import first_line
from core.models.onnx.export import READING_KEY
from core.models.onnx.fuse import fuse
from core.models.onnx.operators import OPERATORS, STEPPED
from core.models.onnx.outputs import class_names, cut_at_logits
from core.models.onnx.program import Interpreter, Program
from core.models.onnx.reference import reference_outputs
from core.models.onnx.trace import graphs, trace
from core.models.preprocessing import BYTES
from core.models.shapes import Shape, find_intake

_PROBES = 3
"""How many batches a conversion is checked on. A round number, with no recorded tuning."""
_TOLERANCE, _COARSE_TOLERANCE = 1e-3, 0.05
"""The allowed gap from onnxruntime, over the largest output: for float32, and for float16 or quantised graphs.
Round numbers, with no recorded tuning."""
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft")
_NEWEST_FORMAT = 10
"""Later versions of the container only add types, and onnxruntime lags behind them."""


def read_onnx(path: Path, given_shape: Shape | None, data_shape: Shape | None) -> Classifier:
    model = _parse(path)
    names = class_names(model)
    notes = cut_at_logits(model)
    _require_supported(model)
    declared = _only_input(model)
    sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in declared.type.tensor_type.shape.dim]
    batch, *sizes = sizes or [None, *(given_shape or data_shape or [None])]
    intake = find_intake(tuple(sizes), given_shape, data_shape)
    limits.require_within((batch or 1) * math.prod(intake.fed), 16 * limits.INPUT_VALUES, "values in its fixed batch")

    batches = probes(_PROBES * (batch or 1), intake.fed).unflatten(0, (_PROBES, -1))
    takes_bytes = declared.type.tensor_type.elem_type == TensorProto.UINT8
    network = _convert(model, declared, (batches * 255).round() if takes_bytes else batches)
    exporter = "".join(f" from {word:.40}" for word in model.producer_name.split()[:1])
    classifier = assemble(network, intake, f"ONNX{exporter}", names, notes)
    if takes_bytes:
        classifier = classifier.replace(preprocessing=classifier.preprocessing.with_values(BYTES))
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    with opening_stored(f"The Reading stored in {path.name} is damaged, or is from a newer netassay."):
        reading = Reading.model_validate_json(metadata.get(READING_KEY, "{}"))
    return classifier.replace(preprocessing_known=takes_bytes or "preprocessing" in metadata, reading=reading)


def _parse(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise InputError(f"{path.name} is cut short, damaged or not an ONNX file.") from error
    if not model.graph.node or not model.opset_import:
        raise InputError(f"{path.name} is cut short, or holds no ONNX graph.")
    every = list(graphs(model.graph))
    limits.require_within(sum(len(graph.node) for graph in every), limits.LAYERS, "layers")
    attributes = [attribute for graph in every for node in graph.node for attribute in node.attribute]
    if any(graph.sparse_initializer for graph in every) or any(a.HasField("sparse_tensor") for a in attributes):
        raise InputError(f"{path.name} holds sparse tensors, which are not supported.")
    tensors = [stored for graph in every for stored in graph.initializer] + [a.t for a in attributes if a.HasField("t")]
    limits.require_within(sum(abs(math.prod(stored.dims)) for stored in tensors), limits.WEIGHTS, "weights")
    _load_external([stored for stored in tensors if onnx.external_data_helper.uses_external_data(stored)], path)
    model.ir_version = min(model.ir_version, _NEWEST_FORMAT)
    return model


def _load_external(tensors: list[TensorProto], path: Path) -> None:
    """Weights may lie in files beside the model, and nowhere else."""
    unread: dict[str, int] = {}
    for stored in tensors:
        entries = {entry.key: entry.value for entry in stored.external_data}
        name = entries.get("location", "").removeprefix("./")
        if Path(name).name != name:
            raise InputError(f"{path.name} asks for weights from outside its own folder, which is not allowed.")
        if not (path.parent / name).is_file():
            raise InputError(f"{path.name} keeps its weights in {name:.100}. Supply that file together with it.")
        size = (path.parent / name).stat().st_size
        try:
            # Counting what is read stops a file that names the same bytes over and over.
            unread[name] = unread.get(name, min(size, limits.FILE_BYTES)) - int(entries.get("length", size))
            if unread[name] < 0:
                raise ValueError("it is shorter than the weights")
            onnx.external_data_helper.load_external_data_for_tensor(stored, str(path.parent))
        except (ValueError, onnx.checker.ValidationError) as error:
            raise InputError(f"{name:.100} is cut short, is a link, or belongs to another model.") from error
        stored.data_location = TensorProto.DEFAULT
        del stored.external_data[:]


def _require_supported(model: onnx.ModelProto) -> None:
    unknown = {
        node.op_type
        for graph in graphs(model.graph)
        for node in graph.node
        if node.op_type not in {*OPERATORS, "Constant", "If"} or node.domain not in _DOMAINS
    }
    if any(name.startswith("TreeEnsemble") for name in unknown):
        raise InputError("This model is made of decision trees, which have no gradients. Use a neural or linear model.")
    if unknown:
        raise InputError(f"The model uses ONNX operators that are not supported: {', '.join(sorted(unknown)):.200}.")
    del model.functions[:]


def _only_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    weights = {stored.name for stored in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in weights]
    if len(inputs) != 1:
        raise InputError(f"The model has {len(inputs)} inputs. Export it with one: a batch of images, or of rows.")
    kinds = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.UINT8)
    if inputs[0].type.tensor_type.elem_type not in kinds:
        raise InputError("The model takes whole numbers or text. Only models of images and of numeric rows are read.")
    return inputs[0]


@torch.no_grad()
def _convert(model: onnx.ModelProto, declared: onnx.ValueInfoProto, batches: Tensor) -> nn.Module:
    """batches (G, B, ...) are G inputs of the size that the graph takes."""
    expected = reference_outputs(model, declared, batches)
    if not expected.isfinite().all():
        raise InputError("The model returns NaN or infinity for ordinary inputs. Its weights hold NaN or are damaged.")
    x = batches.flatten(0, 1)
    try:
        program = fuse(trace(model, declared.name, batches[0]))
        network, found = _batched(program, batches)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The ONNX graph uses a form that is not supported ({first_line(error)}).") from error
    halved = any(stored.data_type == TensorProto.FLOAT16 for stored in model.graph.initializer)
    coarse = halved or any(step.operator in STEPPED for step in program.steps)
    if not _agree(found.reshape(len(x), -1), expected.reshape(len(x), -1), _COARSE_TOLERANCE if coarse else _TOLERANCE):
        raise InputError(
            "The converted model disagrees with onnxruntime, so its figures could not be trusted. "
            "Export it again in evaluation mode, with a recent opset."
        )
    return network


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
