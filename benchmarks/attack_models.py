"""The models that the attacks are measured on, each with test images: samples, foreign files and masking wrappers."""

from collections.abc import Callable
from pathlib import Path

import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.models import FOREIGN
from core import Classifier, load_pair
from core.models.options import ModelOptions


def _jpeg_like(x: Tensor) -> Tensor:
    """Round the cosine transform of each 4 × 4 block, the finer detail more coarsely."""
    basis = torch.tensor(dct(torch.eye(4).numpy(), axis=0, norm="ortho")).to(x)
    steps = 0.04 * (1 + torch.arange(4)[:, None] + torch.arange(4)).to(x)
    blocks = x.unfold(2, 4, 4).unfold(3, 4, 4)
    rounded = basis.T @ ((basis @ blocks @ basis.T / steps).round() * steps) @ basis
    return rounded.transpose(3, 4).reshape(x.shape).clamp(0, 1)


def _unseen(model: Classifier, x: Tensor) -> Tensor:
    """As if the model ran on another machine: no gradient can be had by any means."""
    with torch.inference_mode():
        logits = model(x.detach()).tolist()
    return torch.tensor(logits, device=x.device)


MASKS: dict[str, Callable[[Classifier, Tensor], Tensor]] = {
    "3-bit": lambda model, x: model((x * 7).round() / 7),
    "bytes": lambda model, x: model((x * 255).to(torch.uint8) / 255),
    "threshold": lambda model, x: model((x > 0.5).float()),
    "jpeg": lambda model, x: model(_jpeg_like(x)),
    "detach": lambda model, x: model(x.detach()),
    "scaled": lambda model, x: 1000 * model(x),
    "saturated": lambda model, x: (10 * model(x)).softmax(1),
    "hard-label": lambda model, x: functional.one_hot(model(x).argmax(1), len(model.class_names)).float(),
    "remote": _unseen,
    "remote-label": lambda model, x: functional.one_hot(_unseen(model, x).argmax(1), len(model.class_names)).float(),
}


class Masked(nn.Module):
    def __init__(self, model: Classifier, mask: str) -> None:
        super().__init__()
        self.model, self.mask = model, mask

    def forward(self, x: Tensor) -> Tensor:
        logits = MASKS[self.mask](self.model, x)
        # The peers raise an error where the output has no gradient at all, so it is given one of zero.
        return logits + 0 * x.flatten(1)[:, :1]


def load_case(name: str, folder: Path, count: int) -> tuple[Classifier, Tensor, Tensor]:
    """The model, and its first `count` test images and labels.

    `name` is a sample's, or a part of a foreign file's. "+MASK" after it puts the model behind one of `MASKS`.
    """
    name, _, mask = name.partition("+")
    if name.startswith("sample:"):
        model, data = load_pair(name, "sample:fashion-mnist", part="test")
    else:
        file = next(file for file in FOREIGN if name in file)
        _, network, preprocessing = FOREIGN[file]
        arch = network and f"{Path(__file__).with_name('foreign_architectures.py')}:{network}"
        options = ModelOptions(arch=arch, trust=bool(arch), **preprocessing)
        images = folder / f"{file.partition('_')[0]}.npz"
        model, data = load_pair(folder / "foreign_models" / file, images, options, part="test")
    if mask:
        model = Classifier(Masked(model, mask), model.input_shape, model.class_names)
    data = data.limited(count)
    return model.eval().requires_grad_(False), data.tensor().contiguous(), torch.tensor(data.y)
