"""An ONNX file as a Classifier: converted and checked against onnxruntime, or else run by onnxruntime."""

import functools
import math
from dataclasses import replace
from pathlib import Path

import onnx
import torch
from onnx import TensorProto
from torch import nn

from core.base.errors import InputError
from core.base.formats import opening_stored
from core.data.reading import Reading
from core.models import limits
from core.models.assemble import assemble, probes
from core.models.check import first_step
from core.models.classifier import Classifier
from core.models.columns import reading_for
from core.models.description import Description, describe
from core.models.huggingface.processor import processing_of
from core.models.huggingface.read import folder_description
from core.models.onnx.convert import NotConverted, Original, convert, without_gradients
from core.models.onnx.export import READING_KEY
from core.models.onnx.outputs import class_labels, cut_at_logits
from core.models.onnx.parse import parse, require_runnable
from core.models.onnx.pipeline import ROW, layout_of, take_rows
from core.models.onnx.runtime import Runtime, Unconverted, feed_whole
from core.models.preprocessing import BYTES
from core.models.shapes import Intake, Shape, find_intake
from core.models.sources import PROCESSOR_CONFIG, folder_settings

_PROBES = 3
"""How many batches a conversion is checked on. A round number, with no recorded tuning."""


def read_onnx(path: Path, given_shape: Shape | None, data_shape: Shape | None) -> Classifier:
    graph = parse(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    said, settings = describe(metadata), folder_settings(path)
    processor = folder_settings(path, PROCESSOR_CONFIG)
    processing = processing_of(processor, str(settings.get("model_type"))) if processor else None
    if processing:
        data_shape = processing.shape
    elif said.sides and (not data_shape or len(data_shape) == 3):
        data_shape = (data_shape[0] if data_shape else 3, *said.sides)
    model = _classifier(graph, path, given_shape, data_shape)
    model = _as_described(folder_description(settings).applied(model), said)
    if processing and model.input_shape[0] == len(processing.preprocessing.mean):
        model = processing.applied(model)
    if READING_KEY in metadata:
        with opening_stored(f"The Reading stored in {path.name} is damaged, or is from a newer netassay."):
            model = model.replace(reading=Reading.model_validate_json(metadata[READING_KEY]))
    return model.replace(preprocessing_known=True) if "preprocessing" in metadata else model


def _as_described(model: Classifier, said: Description) -> Classifier:
    """Metadata may also record a normalisation that the graph does for itself."""
    if (said.mean or said.std) and first_step(model) not in ("conv2d", "linear", ""):
        note = "The graph starts by scaling its input, so the mean and deviation in its metadata are not applied again."
        said = replace(said, mean=(), std=(), notes=(*said.notes, note))
    return said.applied(model)


def _classifier(graph: onnx.ModelProto, path: Path, given_shape: Shape | None, data_shape: Shape | None) -> Classifier:
    labels = class_labels(graph)
    notes = cut_at_logits(graph, keep_label=bool(labels))
    require_runnable(graph, path)
    weights = {stored.name for stored in graph.graph.initializer}
    inputs = [each for each in graph.graph.input if each.name not in weights]
    if not inputs:
        raise InputError("The model's output does not depend on its input.")
    name, declared = inputs[0].name, inputs[0].type.tensor_type
    sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in declared.shape.dim]
    batch, *sizes = sizes or [None, *(given_shape or data_shape or [None])]
    limits.require_within(batch or 1, 16 * limits.INPUT_VALUES, "values in its fixed batch")
    layout = layout_of(graph, inputs, batch)
    if layout:
        intake = Intake((layout.starts[-1],), (layout.starts[-1],))
    else:
        intake = find_intake(tuple(sizes), given_shape, data_shape)
    limits.require_within((batch or 1) * math.prod(intake.fed), 16 * limits.INPUT_VALUES, "values in its fixed batch")

    x = probes(_PROBES * (batch or 1), intake.fed)
    takes_bytes = not layout and declared.elem_type == TensorProto.UINT8
    if layout:
        x = torch.from_numpy(layout.allowed(x.numpy()))
    elif takes_bytes:
        x = (x * 255).round()
    feed = layout or functools.partial(feed_whole, name, declared.elem_type)
    runtime = Runtime(graph.SerializeToString(), feed, batch, labels)
    expected = torch.from_numpy(runtime.scores(x.numpy(), singly=True))
    if not expected.isfinite().all():
        raise InputError("The model returns NaN or infinity for ordinary inputs. Its weights hold NaN or are damaged.")
    operators = [node.op_type for node in graph.graph.node]
    # The range that this operator takes from its input would mix the inputs of a batch.
    original = Unconverted(runtime, operators, singly="DynamicQuantizeLinear" in operators)
    network: nn.Module
    try:
        if layout:
            take_rows(graph, layout, batch)
        network, tolerance = convert(graph, ROW if layout else name, x.unflatten(0, (_PROBES, -1)), expected)
        # onnxruntime is given whole bytes, and the conversion is not.
        recheck = Original(original, max(tolerance, 1 / 64) if takes_bytes else tolerance)
    except NotConverted as reason:
        network, recheck = original, None
        notes.append(without_gradients(reason))

    exporter = "".join(f" from {word:.40}" for word in graph.producer_name.split()[:1])
    model = assemble(network, intake, f"ONNX{exporter}", labels, notes).replace(recheck=recheck)
    if takes_bytes:
        return model.replace(preprocessing=model.preprocessing.with_values(BYTES), preprocessing_known=True)
    if layout:
        return model.replace(columns=layout.columns, reading=reading_for(layout.columns), preprocessing_known=True)
    return model.replace(preprocessing_known="Scaler" in operators and not model.takes_images)
