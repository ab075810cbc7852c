"""Examples held in memory, as every method takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from core.base.result import fingerprint
from core.data.labels import choose
from core.data.reading import UNSETTLED, Reading

if TYPE_CHECKING:
    import torch

    from core.data.images.originals import Originals


@dataclass(frozen=True)
class Dataset:
    x: np.ndarray
    """Images (N, C, H, W), as uint8 or as float32 in [0, 1]; or rows (N, D), as float32 in the user's units."""
    y: np.ndarray | None = None
    """Class numbers (N,), int64."""
    masks: np.ndarray | None = None
    """For segmentation, a class number a pixel (N, H, W), uint8. 255 marks pixels to ignore."""
    groups: np.ndarray | None = None
    """(N,) int64. Examples with the same number are related, and belong on the same side of any split."""
    class_names: tuple[str, ...] = ()
    """A name for each class number. Empty if the source had only numbers."""
    mask_names: tuple[str, ...] = ()
    """A name for each number in `masks`. Empty if the source had only numbers."""
    names: tuple[str, ...] = ()
    """A file name for each example, where they came from files."""
    own_sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict, repr=False)
    """By name, the width and height of each file that was stretched to fit `x`."""
    columns: tuple[str, ...] = ()
    """A name for each of the D columns, where the rows came from a table."""
    name: str = "data"
    notes: tuple[str, ...] = ()
    """What the reader did that a user should know, such as resizing."""
    positions: np.ndarray | None = None
    """(N,). Where each example stands in its source, if the reader left some out."""
    source_length: int | None = None
    """How many examples the source has, if the reader left some out."""
    reading: Reading = UNSETTLED
    """How the files became these arrays."""
    originals: "Originals | None" = field(default=None, repr=False)
    """For image files that were loaded at no particular size: where to find them if a method needs another."""
    paired_as: str = ""
    """Set by `load_pair`, here and on its model, so that the two are not checked against each other again."""

    def __len__(self) -> int:
        return len(self.x)

    @property
    def is_images(self) -> bool:
        return self.x.ndim == 4

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return self.x.shape[1:]

    def take(self, positions: np.ndarray | slice) -> "Dataset":
        chosen = np.arange(len(self))[positions]
        return replace(
            self,
            x=self.x[positions],
            y=None if self.y is None else self.y[positions],
            masks=None if self.masks is None else self.masks[positions],
            groups=None if self.groups is None else self.groups[positions],
            positions=None if self.positions is None else self.positions[positions],
            names=tuple(self.names[position] for position in chosen) if self.names else (),
        )

    def drawn_from(self, source_length: int, positions: np.ndarray | slice) -> "Dataset":
        """The same examples, recorded as those at `positions` in a source."""
        if len(self) == source_length:
            return self
        return replace(self, positions=np.arange(source_length)[positions], source_length=source_length)

    def limited(self, limit: int | None) -> "Dataset":
        kept = choose(len(self), limit, self.y)
        return self.take(kept).drawn_from(len(self), kept)

    def name_of(self, position: int) -> str:
        """What to call an example in a message: its file's name, or its place in the source counting from 1."""
        if self.names:
            return self.names[position]
        place = position if self.positions is None else self.positions[position]
        return f"{'image' if self.is_images else 'row'} {place + 1}"

    def own_size(self, position: int) -> tuple[int, int]:
        """An image's width and height before it was resized."""
        return self.own_sizes.get(self.name_of(position), (self.shape[2], self.shape[1]))

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))

    def tensor(self, device: "torch.device | str" = "cpu") -> "torch.Tensor":
        """A float32 copy of `x`, with images in [0, 1]."""
        import torch

        values = torch.tensor(self.x, device=device)
        return values / 255 if values.dtype == torch.uint8 else values.float()

    def fingerprint(self) -> str:
        return fingerprint(self.x, self.y, self.masks)
