"""How an input is changed on its way into a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.base.errors import InputError
from core.models.options import ModelOptions


@dataclass(frozen=True)
class Preprocessing:
    """(x − mean) / std on images in [0, 1] or on rows, then the pixels are put in the network's order."""

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    transpose: bool = False
    bgr: bool = False
    channels_last: bool = False

    @property
    def normalises(self) -> bool:
        return any(self.mean) or any(value != 1 for value in self.std)

    def with_values(self, other: "Preprocessing") -> "Preprocessing":
        """This order of pixels, with the other's scaling of their values."""
        return replace(self, mean=other.mean, std=other.std, bgr=self.bgr or other.bgr)

    def overridden(self, options: ModelOptions, input_shape: Sequence[int]) -> "Preprocessing":
        """This, with whatever the user has given instead."""
        images = len(input_shape) == 3
        if not images and (options.gives_order or options.pixel_scale):
            raise InputError("This model takes rows of a table, so pixel scale and pixel order do not apply.")
        ordered = replace(
            self,
            transpose=self.transpose or options.transpose,
            bgr=self.bgr or options.bgr,
            channels_last=self.channels_last or options.channels_last,
        )
        if not options.gives_values:
            return ordered
        mean, std = options.mean or (0.0,), options.std or (1.0,)
        for name, values in (("mean", mean), ("std", std)):
            if len(values) not in (1, input_shape[0]):
                unit = "channel" if images else "column"
                raise InputError(f"{name} has {len(values)} numbers, but the model takes {input_shape[0]} {unit}(s).")
        # A mean or deviation over 2 makes no sense for pixels in [0, 1], so it must be for pixels up to 255.
        white = options.pixel_scale or (255 if images and max(*mean, *std) > 2 else 1)
        return replace(ordered, mean=tuple(v / white for v in mean), std=tuple(v / white for v in std))

    def describe(self) -> str:
        """In words, such as "mean 0.1307 and deviation 0.3081, transposed"."""
        if self.mean == (0.0,) and self.std == (1 / 255,):
            values = "pixels from 0 to 255"
        elif self.normalises:
            values = f"mean {_listed(self.mean)} and deviation {_listed(self.std)}"
        else:
            values = "no normalisation"
        orders = {"transposed": self.transpose, "blue first": self.bgr, "channels last": self.channels_last}
        return ", ".join([values, *(order for order, used in orders.items() if used)])


def _listed(values: Sequence[float]) -> str:
    return " ".join(f"{value:.4g}" for value in values[:4]) + (" …" if len(values) > 4 else "")


IMAGENET = Preprocessing((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
BYTES = Preprocessing(std=(1 / 255,))
_CENTRED = Preprocessing((0.5,), (0.5,))
_CAFFE_MEAN = (123.68 / 255, 116.779 / 255, 103.939 / 255)

USUAL_GREY = {
    "0-1": Preprocessing(),
    "0-255": BYTES,
    "-1 to 1": _CENTRED,
    "MNIST": Preprocessing((0.1307,), (0.3081,)),
    "Fashion-MNIST": Preprocessing((0.286,), (0.353,)),
}
USUAL_COLOUR = {
    "0-1": Preprocessing(),
    "0-255": BYTES,
    "-1 to 1": _CENTRED,
    "ImageNet": IMAGENET,
    "CIFAR": Preprocessing((0.4914, 0.4822, 0.4465), (0.247, 0.2435, 0.2616)),
    "CIFAR, narrow deviation": Preprocessing((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.201)),
    "Caffe": Preprocessing(_CAFFE_MEAN, (1 / 255,), bgr=True),
}
