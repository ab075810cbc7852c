"""A network together with all that is needed to feed it and to read its output."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from core.base.errors import is_out_of_memory
from core.data.crop import Crop
from core.data.reading import UNSETTLED, Reading
from core.models.adapters import PredictionsOnly
from core.models.columns import ModelColumn
from core.models.fingerprint import fingerprint_of
from core.models.options import AS_SAVED, ModelOptions
from core.models.preprocessing import Preprocessing

_FEWEST_IN_A_PASS = 8
"""Photographs outgrow a CPU's cache even singly, but share the cost of fetching and laying out the weights."""


class Classifier(nn.Module):
    """Maps images (N, C, H, W) in [0, 1], or rows (N, D) in the user's units, to logits (N, K).

    Preprocessing happens inside, so every distance measured on a Classifier is in the user's own units. It is complete
    when it is built: `replace` gives another around the same network.

    preprocessing: in place of `mean` and `std`, where the pixels' order matters too.
    preprocessing_known: False while the preprocessing is only a default, which labelled data may overrule.
    options: what the user said when loading it, which data may not overrule.
    origin: the format and architecture, for the card.
    crop: how photographs are brought to its size. Without one, they are stretched.
    other_shape: an input shape that the network also takes, and may have been trained on.
    loaded_blind: whether `input_shape` was chosen with no data to go by, so that data may still change it.
    reading: how the data that it was trained on were read, if its file says so.
    columns: for a pipeline, the columns of a table that its rows are made from.
    recheck: for a converted network, compares it with the original on some inputs, and returns the model to use.
    warning: set when it scores near chance on the data that it was paired with.
    caveat: set when the way that it is fed is only a guess. A finding must start with `opening`, which has both.
    paired_as: see `Dataset.paired_as`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        input_shape: Sequence[int],
        class_names: Sequence[str],
        *,
        mean: Sequence[float] = (0.0,),
        std: Sequence[float] = (1.0,),
        bounds: tuple[float, float] | None = None,
        name: str = "model",
        notes: Sequence[str] = (),
        preprocessing: Preprocessing | None = None,
        preprocessing_known: bool = True,
        options: ModelOptions = AS_SAVED,
        origin: str = "PyTorch module",
        crop: Crop | None = None,
        other_shape: tuple[int, ...] | None = None,
        loaded_blind: bool = False,
        reading: Reading = UNSETTLED,
        columns: Sequence[ModelColumn] = (),
        recheck: "Callable[[Classifier, Tensor], Classifier] | None" = None,
        warning: str = "",
        caveat: str = "",
        paired_as: str = "",
    ) -> None:
        super().__init__()
        self.network = network
        self.input_shape = tuple(input_shape)
        self.class_names = tuple(class_names)
        self.bounds = bounds or ((0.0, 1.0) if self.takes_images else (-math.inf, math.inf))
        self.name = name
        self.notes = tuple(dict.fromkeys(notes))
        self.preprocessing = preprocessing or Preprocessing(tuple(mean), tuple(std))
        self.preprocessing_known = preprocessing_known
        self.options = options
        self.origin = origin
        self.crop = crop or reading.crop
        self.other_shape = other_shape
        self.loaded_blind = loaded_blind
        self.reading = reading
        self.columns = tuple(columns)
        self.recheck = recheck
        self.warning = warning
        self.caveat = caveat
        self.paired_as = paired_as
        for buffer, values in (("mean", self.preprocessing.mean), ("std", self.preprocessing.std)):
            tensor = torch.tensor(values, dtype=torch.float32)
            self.register_buffer(buffer, tensor.view(-1, 1, 1) if self.takes_images else tensor)

    def replace(self, **changes: Any) -> "Classifier":
        """Another with some of these arguments changed. It shares the network, and is on the same device."""
        names = inspect.signature(Classifier).parameters.keys() - {"mean", "std"}
        other = Classifier(**{name: getattr(self, name) for name in names} | changes)
        other.training = self.training
        return other.to(self.mean.device)

    def noting(self, *notes: str) -> "Classifier":
        return self.replace(notes=(*self.notes, *notes))

    def named(self, names: Sequence[str]) -> "Classifier":
        """With the class names that its file gives, if there are any, or with a note that they do not fit."""
        if len(names) == len(self.class_names):
            return self.replace(class_names=names)
        if not names:
            return self
        return self.noting(
            f"The file names {len(names):,} classes, but the model has {len(self.class_names):,}, so its names are not "
            "used. Give the right ones with --classes."
        )

    @property
    def opening(self) -> str:
        """What a finding about this model must start with, or ""."""
        return f"{self.warning} {self.caveat}".strip()

    @property
    def has_gradients(self) -> bool:
        """False for trees and whatever else only onnxruntime can run. Autograd then gives zeros."""
        return not any(isinstance(module, PredictionsOnly) for module in self.modules())

    @property
    def takes_images(self) -> bool:
        return len(self.input_shape) == 3

    @property
    def has_class_names(self) -> bool:
        return any(name != str(number) for number, name in enumerate(self.class_names))

    def forward(self, x: Tensor) -> Tensor:
        return self.network(self.prepared(x))

    def prepared(self, x: Tensor) -> Tensor:
        """What the network is given for x."""
        steps = self.preprocessing
        if steps.normalises:
            x = (x - self.mean) / self.std
        if steps.bgr:
            x = x.flip(1)
        if steps.transpose:
            x = x.transpose(2, 3)
        return x.permute(0, 2, 3, 1) if steps.channels_last else x

    @torch.no_grad()
    def logits(self, x: Tensor) -> Tensor:
        """`forward` without gradients, a few inputs at a time, on the model's device. The result is on x's device."""
        values = math.prod(self.input_shape)
        if self.mean.is_cuda:
            rows = 2**23 // values
        else:
            rows = max(2**18 // values, min(_FEWEST_IN_A_PASS, 2**21 // values))
        rows = max(1, min(4096, rows))
        while True:
            try:
                return torch.cat([self(part.to(self.mean.device)) for part in x.split(rows)]).to(x.device)
            except (RuntimeError, MemoryError) as error:
                if rows == 1 or not is_out_of_memory(error):
                    raise
                rows //= 2

    def fingerprint(self) -> str:
        """It differs between any two models that compute differently, even from the same weights."""
        return fingerprint_of(self, torch.full((1, *self.input_shape), 0.5, device=self.mean.device))
