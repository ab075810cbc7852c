"""LabelMe's JSON annotations, drawn as masks."""

import base64
import io
import math
import unicodedata
from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
import pydantic_core
from PIL import Image, ImageDraw
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from core.base.errors import InputError
from core.data.entries import Entry
from core.data.images import pixels
from core.data.images.masks import IGNORE
from core.data.names import match_names, usual_spellings
from core.data.text import decode

_BACKGROUND = ("background", "_background_")
_IGNORED = "__ignore__"
# LabelMe's own converter draws lines and points at these sizes.
_LINE_WIDTH, _POINT_RADIUS = 10, 5
_FARTHEST = 10
"""In image sides. A point beyond this is a slip, and a circle so large would be slow to draw. Not tuned."""
_FEWEST_POINTS = {"polygon": 3, "oriented_rectangle": 4, "point": 1, "points": 1}

ShapeType = Literal[
    "polygon", "rectangle", "oriented_rectangle", "circle", "line", "linestrip", "point", "points", "mask"
]


def _tidy_label(text: str) -> str:
    label = unicodedata.normalize("NFC", text).strip(" \0\u200b\ufeff")
    if not label:
        raise ValueError("the shape has no label")
    return label


class Shape(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)

    label: Annotated[str, AfterValidator(_tidy_label)]
    points: list[tuple[float, float]]
    shape_type: Annotated[ShapeType, BeforeValidator(lambda kind: kind or "polygon")] = "polygon"
    mask: str | None = None


class Annotation(BaseModel):
    shapes: list[Shape]
    imagePath: str | None = None
    imageData: str | None = None
    imageWidth: int | None = None
    imageHeight: int | None = None

    def embedded_image(self, name: str) -> Entry | None:
        return _embedded(name, self.imageData) if self.imageData else None

    def draw(self, name: str, size: pixels.Size, classes: tuple[str, ...]) -> Image.Image:
        """The mask of an image of this size. Later shapes cover earlier ones."""
        drawn_on = (self.imageWidth or size[0], self.imageHeight or size[1])
        if drawn_on != size:
            raise InputError(f"{name} was annotated at {pixels.describe(drawn_on)}, but has {pixels.describe(size)}.")
        mask = Image.new("L", size)
        for shape in self.shapes:
            if len(shape.points) < _FEWEST_POINTS.get(shape.shape_type, 2):
                raise InputError(f"The {shape.shape_type} labelled {shape.label} on {name} has too few points.")
            _draw(mask, shape, _class_number(shape.label, classes))
        return mask


def read_annotation(entry: Entry, encoding: str | None = None) -> Annotation | None:
    """None if the file is JSON of some other kind."""
    text = decode(entry, encoding)
    try:
        fields: Any = pydantic_core.from_json(text)
        return Annotation.model_validate(fields) if isinstance(fields, dict) and "shapes" in fields else None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{entry.name} is not a LabelMe annotation. At {place}: {first['msg']}.") from error
    except ValueError as error:
        raise InputError(f"{entry.name} is not valid JSON: {error}.") from error


def class_names(annotations: list[Annotation]) -> tuple[str, ...]:
    counts = Counter(shape.label for annotation in annotations for shape in annotation.shapes)
    spelled = usual_spellings(list(counts), list(counts.values()))
    labels = {label for label in spelled if label.casefold() not in (*_BACKGROUND, _IGNORED)}
    if len(labels) >= IGNORE:
        raise InputError(f"The annotations use {len(labels):,} labels, and the limit is {IGNORE - 1}.")
    return ("background", *sorted(labels))


def _class_number(label: str, classes: tuple[str, ...]) -> int:
    if label == _IGNORED:
        return IGNORE
    return match_names([label], classes)[0] or 0


def _embedded(name: str, text: str) -> Entry:
    return Entry(name, lambda: io.BytesIO(base64.b64decode(text)))


def _draw(mask: Image.Image, shape: Shape, number: int) -> None:
    pen, points = ImageDraw.Draw(mask), shape.points
    corner, far_corner = np.min(points, axis=0).tolist(), np.max(points, axis=0).tolist()
    if max(map(abs, corner + far_corner)) > _FARTHEST * max(mask.size):
        raise InputError(f"The {shape.shape_type} labelled {shape.label} lies far outside its image.")
    match shape.shape_type:
        case "polygon" | "oriented_rectangle":
            pen.polygon(points, fill=number, outline=number)
        case "mask" if shape.mask:
            patch = pixels.open_image(_embedded(f"The mask labelled {shape.label}", shape.mask))
            mask.paste(number, (int(corner[0]), int(corner[1])), Image.fromarray(np.asarray(patch.convert("L")) > 0))
        case "rectangle" | "mask":
            pen.rectangle([*corner, *far_corner], fill=number)
        case "circle":
            pen.circle(points[0], math.dist(*points[:2]), fill=number)
        case "line" | "linestrip":
            pen.line(points, fill=number, width=_LINE_WIDTH)
        case "point" | "points":
            for point in points:
                pen.circle(point, _POINT_RADIUS, fill=number)
