"""The one way in for models, whatever their format."""

import copy
import math
from pathlib import Path

from torch import nn

from core.base.errors import InputError
from core.data.entries import safe_name
from core.models import imagenet
from core.models.adapters import Adapter
from core.models.assemble import own_copy
from core.models.classifier import Classifier
from core.models.huggingface.read import is_transformers, read_transformers
from core.models.keras import read_keras
from core.models.labels import with_classes
from core.models.native import load_native, read_header
from core.models.options import AS_SAVED, HUB_PREFIX, ModelOptions
from core.models.pytorch import read
from core.models.pytorch.hub import download_classifier, read_timm
from core.models.pytorch.modules import from_module
from core.models.shapes import Shape
from core.models.sources import SEGMENTERS, folder_settings, format_of, hub_name, model_file, model_name

ModelSource = str | Path | nn.Module

_READERS = {
    "safetensors": read.read_safetensors,
    "shards": read.read_shards,
    "checkpoint": read.read_checkpoint,
    "script": read.read_script,
    "export": read.read_export,
}


def load_model(source: ModelSource, options: ModelOptions = AS_SAVED, *, data_shape: Shape | None = None) -> Classifier:
    """A file, `sample:NAME`, a name on the hub or a module, as its own Classifier, on the CPU, to evaluate.

    `data_shape`, the shape of one example, fills in what the model does not say about its input.
    """
    options = options.of(source)
    if isinstance(source, Classifier):
        model = copy.deepcopy(source).cpu().eval()
        if model.loaded_blind and data_shape:
            model = _shaped_for(model, data_shape)
    elif isinstance(source, nn.Module):
        model = from_module(own_copy(source), "PyTorch module", options, data_shape).replace(name=type(source).__name__)
    elif name := hub_name(source):
        model = _read_hub(name, options, data_shape).replace(name=name)
    else:
        path = model_file(source)
        model = _read_file(path, options, data_shape).replace(name=safe_name(model_name(path)))
    if not (isinstance(source, Classifier) or data_shape or options.input_shape):
        model = model.replace(loaded_blind=True)
    return _as_user_says(_with_imagenet_names(model), options)


def _as_user_says(model: Classifier, options: ModelOptions) -> Classifier:
    if options.gives_values or options.gives_order:
        preprocessing = model.preprocessing.overridden(options, model.input_shape)
        if preprocessing != model.preprocessing:
            model = model.replace(preprocessing=preprocessing, paired_as="")
        model = model.replace(options=options.model_copy(update={"classes": model.options.classes}), caveat="")
    if options.classes and options.classes != model.options.classes:
        given = model.options.model_copy(update={"classes": options.classes})
        model = with_classes(model, options.classes).replace(options=given, paired_as="")
    return model


def _with_imagenet_names(model: Classifier) -> Classifier:
    classes = len(model.class_names)
    if not model.has_class_names and imagenet.looks_like_imagenet(model.input_shape, classes):
        model = model.replace(class_names=[names[0] for names in imagenet.spellings(classes)])
        if not model.preprocessing_known:
            model = model.noting(f"The model has {classes:,} classes, which are taken to be ImageNet's.")
    return model


def _shaped_for(model: Classifier, data_shape: Shape) -> Classifier:
    """A model that was loaded without data, with the input that it would have been given beside these."""
    adapter, usual = model.network, model.other_shape
    model = model.replace(loaded_blind=False, other_shape=None)
    if not isinstance(adapter, Adapter):
        return model
    if usual and len(data_shape) == 3 and max(data_shape) < usual[-1]:
        shape = (usual[0], *data_shape[1:])
        small = from_module(adapter.inner, model.origin, AS_SAVED, shape, usual=usual)
        other_shape = None if small.input_shape == usual else usual
        return model.replace(network=small.network, input_shape=small.input_shape, other_shape=other_shape)
    is_flat = sum(size != 1 for size in adapter.fed) <= 1
    if is_flat and math.prod(data_shape) == math.prod(adapter.fed) and len(model.preprocessing.mean) == 1:
        return model.replace(input_shape=data_shape, bounds=None)
    return model


def _read_hub(name: str, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    if name.startswith(HUB_PREFIX):
        return read_timm(name, options)
    return _read_file(download_classifier(name), options, data_shape)


def _read_file(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    kind = format_of(path)
    if kind == "native":
        if read_header(path).blueprint.architecture in SEGMENTERS:
            raise InputError(f"{path.name} is a segmenter, which labels pixels. This needs a classifier.")
        return load_native(path)
    if kind == "onnx":
        # Importing onnx takes longer than loading most other models.
        from core.models.onnx.read import read_onnx

        return read_onnx(path, options.input_shape, data_shape)
    if kind == "keras":
        return read_keras(path, options, data_shape)
    if kind in ("safetensors", "checkpoint", "shards") and not options.arch and is_transformers(folder_settings(path)):
        return read_transformers(path, kind, options)
    return _READERS[kind](path, options, data_shape)
