"""Every number that defines a network and its training. A saved detector carries its own.

The default preset's numbers were chosen together, on the tables and images that docs/figures.md names as used in
development. Its ablation measures the memory, the adversarial stage and, for tables, the steps. No sweep of any other
single number is on record.
"""

from typing import Annotated, Literal

from pydantic import Field

from core.anomaly.config import AnomalyConfig
from core.base.settings import Settings

Scaling = Literal["range", "z-score", "whitened"]
CELL = 32
"""The side, in pixels, of the square that one code describes."""
MOST_FEATURES = 5000
Size = Annotated[int, Field(ge=1, le=MOST_FEATURES)]


class Hyperparameters(Settings):
    shape: tuple[Size, ...] = Field(min_length=1, max_length=3)
    """Of one input: (D,), (C, H, W), or (layers, D) for a patch."""
    paper: bool
    """The paper's layers and addressing: no shortcuts, random slots, a softmax of raw cosines."""
    patches: bool = False
    """Whether an input is the pretrained features of one patch of a photograph."""
    views: tuple[Scaling, ...] = Field(default=(), max_length=16)
    """For tables, how each member of the ensemble sees the columns."""
    widths: tuple[Size, ...] = Field(min_length=1, max_length=4)
    """The encoder's layers, ending in the code. The decoder mirrors them."""
    slots: int = Field(ge=0, le=4096)
    """0 for no memory."""
    blend: int = Field(default=1, ge=1)
    """How many neighbouring inputs each slot starts as the mean of."""
    temperature: float = 1.0
    anchor: float = 0.0
    entropy_weight: float = 2e-4
    """α of MemAE (Gong et al., 2019), at its published value."""
    steps: int
    batch_size: int
    learning_rate: float
    adversarial_every: int = 1
    """Steps between adversarial stages; 0 for none."""
    adversarial_rate: float = 1.0
    """The learning rate for fooling the discriminator, as a share of `learning_rate`."""


def choose_hyperparameters(
    config: AnomalyConfig, shape: tuple[int, ...], count: int, mixed: bool = False, patches: bool = False
) -> Hyperparameters:
    """Those for `count` training inputs of this shape, among which there may be anomalies if `mixed`."""
    is_table = len(shape) == 1
    if patches:
        hyper = _patches(shape, count)
    elif config.preset == "paper":
        hyper = _paper_table(shape) if is_table else _paper_images(shape)
    else:
        hyper = _table(shape, count) if is_table else _images(shape, count)
    if mixed and hyper.views and not hyper.paper:
        # A large memory would hold some of the anomalies, and then rebuild their like. More members make up for it.
        hyper = hyper.model_copy(
            update={"slots": min(hyper.slots, 64), "views": hyper.views * 2, "learning_rate": 1e-2}
        )
    changes: dict[str, object] = {"slots": config.slots or hyper.slots, "steps": config.steps or hyper.steps}
    if not config.adversarial:
        changes["adversarial_every"] = 0
    if not config.memory:
        changes["slots"] = 0
        if patches:
            changes |= {"widths": (128, 32), "steps": config.steps or 1000, "learning_rate": 3e-3}
        elif is_table and not hyper.paper:
            # The memory was the only bottleneck: without one the network would copy its input.
            changes["widths"] = (*hyper.widths[:-1], max(hyper.widths[-1] // 2, 1))
    return hyper.model_copy(update=changes)


def _table(shape: tuple[int, ...], count: int) -> Hyperparameters:
    code = min(shape[0], 64)
    return Hyperparameters(
        shape=shape,
        paper=False,
        views=("range", "range", "z-score", "z-score", "z-score", "whitened"),
        widths=(32, code),
        slots=min(512, count // 3),
        blend=4,
        temperature=0.2,
        anchor=3 * code**0.5,
        steps=min(max(count // 128, 40), 200),
        batch_size=64,
        learning_rate=3e-2,
        adversarial_every=4,
        adversarial_rate=0.02,
    )


def _patches(shape: tuple[int, ...], count: int) -> Hyperparameters:
    return Hyperparameters(
        shape=shape,
        paper=False,
        patches=True,
        widths=(32, shape[1]),
        slots=max(1, min(2048, count // 3)),
        temperature=0.05,
        steps=40,
        batch_size=256,
        learning_rate=3e-3,
        adversarial_every=4,
        adversarial_rate=0.02,
    )


def _images(shape: tuple[int, ...], count: int) -> Hyperparameters:
    # A batch holds about 64 cells, so that a step costs the same at any size.
    batch_size = max(8, 64 // (-(-shape[1] // CELL) * -(-shape[2] // CELL)))
    return Hyperparameters(
        shape=shape,
        paper=False,
        widths=(16, 32, 64, 32),
        slots=128,
        temperature=0.1,
        # On one-class Fashion-MNIST with 40 or 160 images, 150 steps found as much as 400.
        steps=min(max(60 * count // batch_size, 150), 400),
        batch_size=batch_size,
        learning_rate=4e-3,
        adversarial_every=8,
        adversarial_rate=0.02,
    )


def _paper_table(shape: tuple[int, ...]) -> Hyperparameters:
    """The paper gives the widths and the rate. The other numbers are round ones, where it is silent."""
    widths = tuple(max(shape[0] >> halvings, 3) for halvings in (1, 2, 3))
    return Hyperparameters(
        shape=shape,
        paper=True,
        views=("z-score",),
        widths=widths,
        slots=100,
        steps=1000,
        batch_size=64,
        learning_rate=1e-3,
    )


def _paper_images(shape: tuple[int, ...]) -> Hyperparameters:
    """The paper gives the number of layers, the slots, the batch size and the rate. It is silent on the steps."""
    return Hyperparameters(
        shape=shape, paper=True, widths=(16, 32, 64), slots=100, steps=1000, batch_size=32, learning_rate=1e-4
    )
