"""What settings and previews need to know of pretrained encoders. Nothing here imports PyTorch."""

from core.base.errors import InputError

DEFAULT_ENCODER = "vit_small_patch14_dinov2.lvd142m"
"""DINOv2-S (Oquab et al., 2023): 22 million weights, under the Apache 2.0 licence."""
LARGEST_THUMBNAIL = 64
"""The longer side, in pixels, up to which small networks work on the pixels themselves."""


class EncoderUnavailable(InputError):
    """The weights are not on this machine and could not be downloaded. A method may go on without them."""


def is_photographs(shape: tuple[int, ...]) -> bool:
    """Whether examples of this shape are grey or colour images larger than thumbnails."""
    return len(shape) == 3 and shape[0] in (1, 3) and max(shape[1:]) > LARGEST_THUMBNAIL
