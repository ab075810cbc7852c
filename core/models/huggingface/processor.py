"""A folder's image processor as a size, a crop, a mean and a deviation.

Processors give the same settings different meanings, so transformers' own is run on test images, and matched.
"""

import itertools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import numpy as np
from PIL import Image

from core.base.errors import InputError
from core.data.crop import Crop, Interpolation, Size
from core.data.images.pixels import Frame, resize
from core.models.classifier import Classifier
from core.models.huggingface.settings import declared
from core.models.messages import first_line
from core.models.preprocessing import Preprocessing
from core.models.shapes import Shape

_LARGEST_SETTING = 1200
_SMALLEST_CROP = 0.25
"""Round limits, against a file that asks for huge images."""
_USUAL_FRACTION = 224 / 256


class Processing(NamedTuple):
    shape: Shape
    preprocessing: Preprocessing
    crop: Crop
    notes: tuple[str, ...]

    def applied(self, model: Classifier) -> Classifier:
        preprocessing = model.preprocessing.with_values(self.preprocessing)
        return model.replace(preprocessing=preprocessing, preprocessing_known=True, crop=self.crop).noting(*self.notes)


def processing_of(settings: dict[str, Any], model_type: str) -> Processing:
    """`settings` are those of preprocessor_config.json."""
    try:
        processor = _processor(settings, model_type)

        def process(image: Image.Image) -> np.ndarray:
            return np.asarray(processor(image)["pixel_values"][0], np.float64)

        shape, preprocessing = _values(process)
        crop, is_exact = _crop(process, processor.to_dict(), (shape[2], shape[1]), preprocessing)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The model's preprocessor_config.json could not be used ({first_line(error)}).") from error
    note = f"The model's image processor resizes in a way of its own. Here images {crop.describe()}, which is nearest."
    return Processing(shape, preprocessing, crop, () if is_exact else (note,))


def _processor(settings: dict[str, Any], model_type: str) -> Any:
    import transformers
    from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

    stated = settings.get("image_processor_type") or settings.get("feature_extractor_type") or ""
    name = re.sub("(FeatureExtractor|ImageProcessor(Fast|Pil)?)$", "ImageProcessor", stated)
    known = {kind: names.get("torchvision") for kind, names in IMAGE_PROCESSOR_MAPPING_NAMES.items()}
    if not (name := name if stated else known.get(model_type) or "") or name not in _of_classifiers(known):
        raise ValueError(f"{stated or 'it':.60} is none of transformers' own processors for classifiers")
    kind = getattr(transformers, name)
    defaults = dict.fromkeys(kind.valid_kwargs.__annotations__)
    given = declared(settings, defaults, _LARGEST_SETTING)
    if (given.get("crop_pct") or 1) < _SMALLEST_CROP:
        raise ValueError("its crop is too small")
    return kind(**{key: value for key, value in given.items() if key not in ("device", "data_format")})


def _of_classifiers(processors: dict[str, str | None]) -> set[str | None]:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES

    return {processors.get(kind) for kind in MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES}


def _values(process: Callable[[Image.Image], np.ndarray]) -> tuple[Shape, Preprocessing]:
    """Black and white show each channel's mean and deviation, and red shows the channels' order."""
    images = [process(Image.new("RGB", (48, 32), colour)) for colour in ("black", "white", "red")]
    black, white, red = (image[:, image.shape[1] // 2, image.shape[2] // 2] for image in images)
    std = 1 / (white - black)
    mean = -black * std
    bgr = bool((red * std + mean).argmax() == 2)
    order = slice(None, None, -1 if bgr else 1)
    # Six digits undo the processor's rounding to float32.
    mean, std = (tuple(float(f"{value:.6g}") + 0 for value in values[order]) for values in (mean, std))
    return images[0].shape, Preprocessing(mean, std, bgr=bgr)


def _crop(
    process: Callable[[Image.Image], np.ndarray], settings: dict[str, Any], size: Size, values: Preprocessing
) -> tuple[Crop, bool]:
    """The crop that comes nearest to the processor on blotches of colour, and whether it gives the same pixels."""
    blotches = np.random.default_rng(0).integers(0, 256, (23, 31, 3), np.uint8)
    image = Image.fromarray(blotches).resize((size[0] * 3 // 2 + 3, size[1] * 9 // 8), Image.Resampling.BILINEAR)
    processed = process(image).transpose(1, 2, 0)[..., :: -1 if values.bgr else 1]
    expected = 255 * (processed * values.std + values.mean)
    sides = {side for side in dict(settings.get("size") or {}).values() if side} | {size[0]}
    fractions = (1, settings.get("crop_pct") or 1, _USUAL_FRACTION)
    interpolation = get_args(Interpolation)[int(settings.get("resample", Image.Resampling.BILINEAR))]
    errors = {}
    for side, fraction, mode in itertools.product(sorted(sides), fractions, ("center", "squash")):
        share = min(2, size[0] / int(side / fraction))
        crop = Crop(fraction=share, mode=mode, interpolation=interpolation, library="pytorch", rounds_down=True)
        if crop not in errors:
            errors[crop] = np.abs(np.asarray(resize(image, Frame(size, crop=crop))) - expected).mean()
    best = min(errors, key=errors.__getitem__)
    return best, bool(errors[best] < 0.5)
