"""A network together with all that is needed to feed it and to read its output."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from core.base.result import fingerprint
from core.models.preprocessing import Preprocessing


class Classifier(nn.Module):
    """Maps images (N, C, H, W) in [0, 1], or rows (N, D) in the user's units, to logits (N, K).

    Preprocessing happens inside, so every distance measured on a Classifier is in the user's own units.
    """

    mean: Tensor
    std: Tensor
    origin = "PyTorch module"
    """The format and architecture, for the card."""
    preprocessing_known = True
    """False while the preprocessing is only a default, which labelled data may overrule."""
    crop_fraction: float | None = None
    """The share of a photograph's shorter side that the model was tested on. Without it, images are stretched."""
    other_shape: tuple[int, ...] | None = None
    """An input shape that the network also takes, and may have been trained on."""
    warning = ""
    """Set when the model scores near chance on the data that it was paired with. A finding must open with it."""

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
    ) -> None:
        super().__init__()
        self.network = network
        self.input_shape = tuple(input_shape)
        self.class_names = tuple(class_names)
        self.bounds = bounds or ((0.0, 1.0) if self.takes_images else (-math.inf, math.inf))
        self.name = name
        self.notes = tuple(notes)
        self.preprocess_with(Preprocessing(tuple(mean), tuple(std)))

    @property
    def takes_images(self) -> bool:
        return len(self.input_shape) == 3

    @property
    def has_class_names(self) -> bool:
        return any(name != str(number) for number, name in enumerate(self.class_names))

    def preprocess_with(self, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing
        device = self.mean.device if hasattr(self, "mean") else None
        for name, values in (("mean", preprocessing.mean), ("std", preprocessing.std)):
            tensor = torch.tensor(values, dtype=torch.float32, device=device)
            self.register_buffer(name, tensor.view(-1, 1, 1) if self.takes_images else tensor)

    def forward(self, x: Tensor) -> Tensor:
        steps = self.preprocessing
        if steps.normalises:
            x = (x - self.mean) / self.std
        if steps.bgr:
            x = x.flip(1)
        if steps.transpose:
            x = x.transpose(2, 3)
        return self.network(x.permute(0, 2, 3, 1) if steps.channels_last else x)

    @torch.no_grad()
    def logits(self, x: Tensor) -> Tensor:
        """`forward` without gradients, a few inputs at a time, on the model's device. The result is on x's device."""
        chunk = max(1, min(4096, 2**18 // math.prod(self.input_shape)))
        return torch.cat([self(part.to(self.mean.device)) for part in x.split(chunk)]).to(x.device)

    def fingerprint(self) -> str:
        steps = self.preprocessing
        order = torch.tensor([steps.transpose, steps.bgr, steps.channels_last])
        values = (*self.state_dict().values(), order)
        return fingerprint(*(value.detach().float().cpu().numpy() for value in values))
