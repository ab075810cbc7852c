"""Images and masks as their files hold them, and their conversion once the run's Reading is settled."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from core.data.dataset import Dataset
from core.data.images import depth, masks, pixels
from core.data.images.levels import as_bytes, as_floats
from core.data.reading import Reading, Storage


@dataclass(frozen=True)
class RawImages:
    data: Dataset
    """The chosen examples, with the values that their files hold in `x` and `masks`."""
    storages: list[Storage]
    """For each example, or one for all. Empty if the pixels run from black to white already."""
    extremes: depth.Extremes
    mask_levels: masks.Levels = field(default_factory=Counter)
    """Like `extremes`, over all parts of the source, so that neither the part nor a limit changes a decision."""
    stated: tuple[float, ...] = ()
    """The user's own black and white."""
    has_alpha: bool = False

    @classmethod
    def of_loaded(cls, data: Dataset) -> "RawImages":
        """A set that was loaded on its own may have to change, to agree with the other sources of a run."""
        own = data.reading
        stated = own.sources[0].pixel_range if own.sources else ()
        if data.masks is None or data.mask_names:
            return cls(data, [], own.pixel_ranges, stated=stated)
        values = masks.saved_values(data.masks, own.masks)
        # The set knows its whole source's colours, even if it does not show them all.
        levels = masks.levels_of(values) + Counter(own.masks.colours if own.masks else ())
        return cls(replace(data, masks=values), [], own.pixel_ranges, levels, stated)

    def settled(self, reading: Reading) -> Dataset:
        x, notes = self._pixels(reading)
        data = replace(self.data, x=_on_white(x) if self.has_alpha else x).noting(*notes)
        if data.masks is None or not self.mask_levels:
            return data
        assert reading.masks is not None
        numbers, notes = masks.number_masks(data.masks, self.mask_levels, reading.masks)
        return replace(data, masks=numbers).noting(*notes)

    def _pixels(self, reading: Reading) -> tuple[np.ndarray, list[str]]:
        x, ranges = self.data.x, reading.pixel_ranges
        if not self.storages:
            for storage, (black, white) in self.data.reading.pixel_ranges.items():
                if not self.stated and ranges[storage] != (black, white):
                    return depth.scaled(black + as_floats(x) * (white - black), storage, self.extremes, (), ranges)
            return x, []
        if len(set(self.storages)) == 1:
            return depth.scaled(x, self.storages[0], self.extremes, self.stated, ranges)
        x, notes = x.copy(), []
        for storage in sorted(set(self.storages)):
            alike = np.array(self.storages) == storage
            values, said = depth.scaled(x[alike], storage, self.extremes, self.stated, ranges)
            x[alike] = as_floats(values)
            notes += said
        return x, notes


def settle_values(sources: list[RawImages], reading: Reading) -> Reading:
    ranges = depth.settle_ranges([(raw.extremes, raw.stated) for raw in sources], reading.pixel_ranges)
    levels = [raw.mask_levels for raw in sources if raw.mask_levels]
    meaning = masks.settle_masks(levels, reading.masks) if levels else reading.masks
    return reading.model_copy(update={"pixel_ranges": ranges, "masks": meaning})


def framed(data: Dataset, frame: pixels.Frame) -> Dataset:
    """Images that are in memory already, at the size and with the channels that are wanted."""
    size = (data.shape[2], data.shape[1])
    frame = frame.settle([size], data.shape[0], len(data))
    if frame.size != size:
        drawn = None if data.masks is None else pixels.resize_planes(data.masks, frame, nearest=True)
        data = replace(data, x=pixels.resize_planes(data.x, frame), masks=drawn)
        data = data.noting(*pixels.resizing_note(True, frame))
    x, notes = pixels.with_channels(data.x, frame.channels)
    return replace(data, x=np.require(x, requirements=["C", "W"])).noting(*notes)


def _on_white(x: np.ndarray) -> np.ndarray:
    colours, alpha = as_floats(x[:, :3]), as_floats(x[:, 3:])
    blended = 1 - (1 - colours) * alpha
    return as_bytes(blended) if x.dtype == np.uint8 else blended
