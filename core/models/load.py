"""The one way in for models, whatever their format."""

import copy
from pathlib import Path

from torch import nn

from core.base.errors import InputError
from core.base.files import locate
from core.models.assemble import assemble, own_copy
from core.models.classifier import Classifier
from core.models.native import load_native
from core.models.options import ModelOptions
from core.models.shapes import Shape, find_intake

ModelSource = str | Path | nn.Module


def load_model(
    source: ModelSource, options: ModelOptions = ModelOptions(), *, data_shape: Shape | None = None
) -> Classifier:
    if isinstance(source, Classifier):
        model = copy.deepcopy(source).eval()
    elif isinstance(source, nn.Module):
        shape = options.input_shape or data_shape
        model = assemble(own_copy(source), find_intake(shape or (None,), shape, None), "PyTorch module")
    elif locate(source).suffix == ".safetensors":
        model = load_native(locate(source))
    else:
        from core.models.graph.read import read_onnx

        model = read_onnx(locate(source), options.input_shape, data_shape)
    model.preprocess_with(model.preprocessing.overridden(options, model.input_shape))
    return model
