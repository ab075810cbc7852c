"""Writing a model as ONNX."""

import copy
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import nn

from core.base.errors import InputError
from core.base.exports import to_json
from core.base.files import write_whole
from core.models.classifier import Classifier

READING_KEY = "netassay_reading"


def export_onnx(model: nn.Module, path: Path, input_shape: Sequence[int] | None = None) -> None:
    """One file that takes any batch size. A Classifier's preprocessing, class names and Reading go into it.

    Any other module, such as a segmenter, needs the `input_shape` of one example.
    """
    if input_shape is None:
        assert isinstance(model, Classifier), "input_shape is needed"
        input_shape = model.input_shape
    if isinstance(model, Classifier) and not model.has_gradients:
        raise InputError(f"{model.name} runs only in onnxruntime, and cannot be exported again. Use its own file.")
    written = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but many times quicker than the one built on torch.export.
        warnings.simplefilter("ignore")
        exported, example = copy.deepcopy(model).cpu().eval(), torch.zeros(2, *input_shape)
        if any(isinstance(part, torch.jit.ScriptModule) for part in exported.modules()):
            # The exporter's own tracing cannot enter TorchScript.
            exported = torch.jit.trace(exported, example, check_trace=False)
        torch.onnx.export(
            exported,
            (example,),
            written,  # type: ignore[arg-type]
            dynamo=False,
            input_names=["input"],
            output_names=["logits"],
            dynamic_axes={"input": {0: "batch"}, "logits": {0: "batch"}},
        )
    proto = onnx.load_from_string(written.getvalue())
    if isinstance(model, Classifier):
        reading = model.reading.for_sharing().model_copy(update={"crop": model.crop})
        stored = reading.model_dump_json(exclude_defaults=True)
        metadata = {"class_names": to_json(model.class_names), "preprocessing": "included", READING_KEY: stored}
        onnx.helper.set_model_props(proto, metadata)
    write_whole(path, proto.SerializeToString())
