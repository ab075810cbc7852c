"""How a published model's photographs are brought to its size."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from core.base.settings import Settings

Interpolation = Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]
"""In the order of Pillow's numbers."""
Size = tuple[int, int]
"""Width and height, in Pillow's order."""


class Crop(Settings):
    """Resize to the model's size over `fraction`, then keep the centre, as torchvision, timm and transformers do."""

    fraction: float = Field(default=1.0, ge=0.01, le=2)
    mode: Literal["center", "squash", "border"] = "center"
    """What is brought to that size: the shorter side, both sides, or the longer side."""
    interpolation: Interpolation = "bicubic"
    library: Literal["pillow", "pytorch"] = "pillow"
    """What resizes. The two differ by a grey level in one pixel of twenty, which moves a ViT's logits by 0.1."""
    rounds_down: bool = False
    """Where an odd number of pixels is cut off: transformers rounds the half down, and the others to an even number."""
    fill: tuple[Annotated[int, Field(ge=0, le=255)], ...] = Field(default=(0,), min_length=1, max_length=3)
    """The colour of what the resized photograph leaves uncovered."""

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return {"fraction": value} if isinstance(value, int | float) else value

    def resized(self, image: Size, wanted: Size) -> Size:
        """The size of an image before its centre is cut out."""
        # 224 / (224 / 232) falls just short of 232.
        width, height = (math.floor(side / self.fraction + 1e-9) for side in wanted)
        if self.mode == "squash":
            return width, height
        if self.mode == "center" and width == height:
            return width * image[0] // min(image), width * image[1] // min(image)
        ratio = (min if self.mode == "center" else max)(image[0] / width, image[1] / height)
        return max(1, round(image[0] / ratio)), max(1, round(image[1] / ratio))

    def corner(self, resized: Size, wanted: Size) -> Size:
        """The left and top of the part that is kept. They are negative where the image is padded."""

        def margin(spare: int) -> int:
            if spare < 0:
                return -(-spare // 2)
            return spare // 2 if self.rounds_down else round(spare / 2)

        return margin(resized[0] - wanted[0]), margin(resized[1] - wanted[1])

    @property
    def cuts(self) -> bool:
        return self.mode == "center" or self.fraction < 1

    def describe(self) -> str:
        how = {"center": "keep their proportions", "squash": "are stretched", "border": "are padded"}[self.mode]
        kept = f", and the central {self.fraction:.1%} is used" if self.fraction < 1 else ""
        if self.mode == "center" and not kept:
            kept = ", and their centre is used"
        return f"{how} ({self.interpolation}){kept}"
