"""What a model's file says about itself beside its weights, under the names that training scripts use for it."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from core.base.errors import InputError
from core.data.crop import Crop
from core.models.classifier import Classifier
from core.models.options import ModelOptions
from core.models.shapes import Shape, spell

_ARCHITECTURE = ("arch", "architecture", "model_name", "model")
_SIZE = ("img_size", "image_size", "imgsz", "val_crop_size", "input_size", "input_shape")
_CLASSES = ("class_names", "label_names", "names", "id2label", "idx_to_class", "class_to_idx", "classes", "labels")
_MEAN, _STD = ("mean", "image_mean", "norm_mean"), ("std", "image_std", "norm_std")
_SIDES = range(5, 1025)
"""Smaller numbers are channels or a batch."""
_LONGEST_LITERAL = 1_000_000
"""Python's parser takes a hundred times a text's size in memory."""
_Numbers = Annotated[tuple[FiniteFloat, ...], Field(min_length=1)] | FiniteFloat


@dataclass(frozen=True)
class Description:
    arch: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """For timm's `create_model`."""
    sides: Shape = ()
    """Height and width."""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    crop: Crop | None = None
    class_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def applied(self, model: Classifier) -> Classifier:
        """The model with these names, values and crop, and a note on each thing that does not fit it."""
        model = model.noting(*self.notes).named(self.class_names)
        if self.sides and model.takes_images and model.input_shape[1:] != self.sides:
            model = model.noting(
                f"The file gives its images as {spell(self.sides)}, but {spell(model.input_shape[1:])} are used."
            )
        if self.crop and model.takes_images:
            model = model.replace(crop=self.crop)
        if not self.mean and not self.std:
            return model
        try:
            stated = ModelOptions(mean=self.mean or None, std=self.std or None)
            return model.replace(
                preprocessing=model.preprocessing.overridden(stated, model.input_shape), preprocessing_known=True
            )
        except (InputError, ValidationError):
            return model.noting("The file's mean and deviation do not fit the model's input, and are not used.")


def describe(fields: Mapping[str, Any]) -> Description:
    """From a checkpoint's entries, a config.json, or metadata, whose values are all text."""
    fields = {key.lower(): value for key, value in fields.items() if isinstance(key, str) and value is not None}
    notes: list[str] = []

    def first(keys: tuple[str, ...], kind: Any) -> Any:
        for key in (key for key in keys if key in fields):
            value = _parsed(fields[key])
            with suppress(ValidationError):
                return TypeAdapter(kind).validate_python(value)
            # The same keys often hold other things, such as the number of classes or the weights.
            if isinstance(value, str | list | tuple) and keys is not _ARCHITECTURE:
                notes.append(f"The file's entry “{key}” was not understood, and is not used.")
        return None

    arch = first(_ARCHITECTURE, str) or ""
    sides = _sides(first(_SIZE, int | tuple[int | None, ...]))
    mean, std = (first(keys, _Numbers) for keys in (_MEAN, _STD))
    names = first(_CLASSES, dict[int, str] | dict[str, int] | list[str | int])
    arguments = first(("model_args", "model_kwargs"), dict[str, Any]) or {}
    if pooling := first(("gp",), str):
        arguments["global_pool"] = pooling
    return Description(
        arch=arch if re.fullmatch(r"[\w.-]{1,100}", arch) else "",
        arguments=arguments,
        sides=sides,
        mean=(mean,) if isinstance(mean, float) else mean or (),
        std=(std,) if isinstance(std, float) else std or (),
        crop=_crop(fields, sides, mean, notes),
        class_names=_in_order(names, notes),
        notes=tuple(notes),
    )


def _parsed(value: Any) -> Any:
    """Metadata holds JSON, Python's own spelling, or items between commas or on lines."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    if value.startswith(("[", "{", "(")):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(value[:_LONGEST_LITERAL])
        return value
    items = value.strip().split("\n" if "\n" in value.strip() else ",")
    return [item.strip() for item in items] if len(items) > 1 else value


def _sides(size: int | tuple[int | None, ...] | None) -> Shape:
    sizes = size if isinstance(size, tuple) else (size,)
    sides = tuple(side for side in sizes if side is not None and side in _SIDES)[-2:]
    return sides * 2 if len(sides) == 1 else sides


def _in_order(names: dict | list | None, notes: list[str]) -> tuple[str, ...]:
    if not isinstance(names, dict):
        return tuple(map(str, names or ()))
    by_number = names if all(isinstance(key, int) for key in names) else {at: name for name, at in names.items()}
    if sorted(by_number) != list(range(len(names))):
        notes.append("The file's class names are not numbered 0, 1, 2 and so on, and are not used.")
        return ()
    return tuple(by_number[number] for number in range(len(names)))


def _crop(fields: Mapping[str, Any], sides: Shape, mean: Any, notes: list[str]) -> Crop | None:
    try:
        if "crop_pct" in fields:
            return timm_crop({**fields, "mean": mean})
        if "val_resize_size" in fields and sides:
            # torchvision's reference scripts.
            fraction = sides[0] / float(fields["val_resize_size"])
            return Crop(fraction=fraction, interpolation=fields.get("interpolation", "bilinear"))
    except (ValueError, TypeError, ZeroDivisionError):
        notes.append("The file's way of cropping was not understood, so images are stretched whole.")
    # Ultralytics' classifiers.
    return Crop(interpolation="bilinear") if fields.get("task") == "classify" and "imgsz" in fields else None


def timm_crop(settings: Mapping[str, Any]) -> Crop:
    """From a `pretrained_cfg`."""
    mode: Any = settings.get("crop_mode") or "center"
    fill = [round(255 * value) for value in settings.get("mean") or (0,)] if mode == "border" else [0]
    interpolation: Any = settings.get("interpolation") or "bicubic"
    return Crop(fraction=settings["crop_pct"], mode=mode, interpolation=interpolation, fill=tuple(fill))
