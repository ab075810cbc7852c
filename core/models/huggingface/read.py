"""A transformers classifier, from weights and settings that netassay has read itself. transformers is imported late."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.data.limits import some
from core.models import limits
from core.models.classifier import Classifier
from core.models.description import Description, describe
from core.models.huggingface.processor import processing_of
from core.models.huggingface.settings import declared
from core.models.messages import first_line, unreadable, unused_tensors
from core.models.options import ModelOptions
from core.models.pytorch.modules import from_module
from core.models.pytorch.pickles import Checkpoint
from core.models.pytorch.read import load_shards
from core.models.pytorch.weights import Weights, weight_sets
from core.models.pytorch.whole import dry_run
from core.models.sources import PROCESSOR_CONFIG, Format, folder_settings

_NOT_PIXELS_ALONE = ("imagegpt", "shieldgemma2", "siglip2", "dinat")
"""These take tokens, text or masks too, or fetch kernels."""
_LARGEST_SETTING = 2**20
"""Above the largest vocabulary in a configuration of images and text."""


class Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(pixel_values=x).logits


def is_transformers(settings: dict[str, Any]) -> bool:
    """transformers can also wrap one of timm's networks, which timm's reader builds."""
    return "model_type" in settings and "architecture" not in settings


def require_classifier(settings: dict[str, Any], name: str) -> str:
    """The name of transformers' own class for these settings."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES

    kind = str(settings.get("model_type"))
    own = MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES.get(kind, ())
    own = (own,) if isinstance(own, str) else own
    stated = settings.get("architectures")
    stated = str(stated[0]) if isinstance(stated, list) and stated else next(iter(own), kind)
    if settings.get("auto_map") and stated not in own:
        raise InputError(f"{name} needs code of its own, which is never run. Export it to ONNX where it was made.")
    if stated not in own:
        raise InputError(f"{name} is a {stated:.80}, which is not one of transformers' image classifiers.")
    if kind in (*_NOT_PIXELS_ALONE, "timm_wrapper") or settings.get("quantization_config"):
        raise InputError(f"{name} is quantised, or needs more than pixels and PyTorch. Export it to ONNX.")
    return stated


def read_transformers(path: Path, kind: Format, options: ModelOptions) -> Classifier:
    settings = folder_settings(path)
    architecture = require_classifier(settings, "The model")
    said = folder_description(settings)
    processor = folder_settings(path, PROCESSOR_CONFIG)
    processing = processing_of(processor, settings["model_type"]) if processor else None
    weights = _weights(path, kind)
    try:
        network, notes = _built(architecture, settings, weights)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"transformers could not build this {architecture} ({first_line(error)}).") from error
    if settings.get("auto_map"):
        notes.append(f"The model names code of its own, which is never run. transformers' {architecture} is used.")
    sides = processing.shape[1:] if processing else said.sides or (224, 224)
    shape = (getattr(network.config, "num_channels", 3), *sides)
    model = from_module(Logits(network), f"transformers, {architecture}", options, shape, notes=notes, dry_run=dry_run)
    model = replace(said, sides=()).applied(model)
    if processing is None:
        return model.noting(f"There is no {PROCESSOR_CONFIG} beside the model. Supply it, to settle the preprocessing.")
    return processing.applied(model) if shape[0] == len(processing.preprocessing.mean) else model


def folder_description(settings: dict[str, Any]) -> Description:
    """transformers' placeholders are no names, and of ImageNet's "tench, Tinca tinca" the first is enough."""
    said = describe({key: settings.get(key) for key in ("id2label", "image_size")})
    names = said.class_names
    if all(re.fullmatch(r"LABEL_\d+", name) for name in names):
        names = ()
    elif names[0] == "tench, Tinca tinca":
        names = tuple(name.partition(", ")[0] for name in names)
    return replace(said, class_names=names)


def _weights(path: Path, kind: Format) -> Weights:
    if kind == "shards":
        return load_shards(path)
    with unreadable(path):
        if kind == "safetensors":
            return safetensors.torch.load_file(path)
        checkpoint = Checkpoint(path)
        return next(iter(weight_sets(checkpoint.content, checkpoint.tensor).values()))


def _built(architecture: str, settings: dict[str, Any], weights: Weights) -> tuple[Any, list[str]]:
    import transformers

    kind = getattr(transformers, architecture)
    given = declared(settings, kind.config_class().to_dict(), _LARGEST_SETTING)
    labels = len(given.pop("id2label", None) or ()) or settings.get("num_labels", 2)
    limits.require_within(labels, limits.CLASSES, "classes")
    given.pop("label2id", None)
    stored = sum(weight.numel() for weight in weights.values())
    limits.require_within(stored, limits.WEIGHTS, "weights")
    with _quietly(), borrowed_global_seed(0):
        with torch.device("meta"), _CountingTensors():
            skeleton = kind(kind.config_class(**given, num_labels=labels))
        asked = sum(tensor.numel() for tensor in (*skeleton.parameters(), *skeleton.buffers()))
        limits.require_within(asked, 1_000_000 + 4 * stored, "weights declared by a smaller file")
        network, report = kind.from_pretrained(
            None,
            config=kind.config_class(**given, num_labels=labels),
            state_dict=weights,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    wanting = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if wanting := [key for key in wanting if not key.endswith("num_batches_tracked")]:
        raise InputError(
            f"The weights do not fit config.json: they lack {some(wanting, 3)}, or have other sizes there."
        )
    unused = sorted(report["unexpected_keys"])
    return network, [unused_tensors(unused)] if unused else []


@contextmanager
def _quietly() -> Iterator[None]:
    """What transformers would print while it loads is turned into notes and errors instead."""
    from transformers.utils import logging

    level, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if shows_bars:
            logging.enable_progress_bar()


class _CountingTensors(TorchFunctionMode):
    """Stops the building of a network that has too many layers."""

    def __init__(self) -> None:
        super().__init__()
        self.made = 0

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is torch.empty:
            self.made += 1
            limits.require_within(self.made, limits.LAYERS, "layers")
        return func(*args, **(kwargs or {}))
