"""The images among a run's sources, read together: one size, one scale, and one meaning for each mask value."""

from dataclasses import replace

from core.data.arrays.array_set import ArraySet
from core.data.crop import Size
from core.data.dataset import Dataset
from core.data.images.image_set import ImageSet
from core.data.images.pixels import Frame, is_resizing_note
from core.data.images.raw import RawImages, framed, settle_values
from core.data.needs import ANYTHING, Needs
from core.data.options import DataOptions, Part
from core.data.parts import choose_part
from core.data.reading import UNSETTLED, Reading
from core.data.sources import Found, find, parts_of
from core.data.wanted import Wanted


def read_images(wanted: list[Wanted], needs: Needs, reading: Reading) -> tuple[list[Dataset], Reading]:
    """The size is the model's, or else the Reading's, or else it follows the first source."""
    if needs.every_file:
        whole = {id(one.found): one.found.with_every_file() for one in wanted if isinstance(one.found, ImageSet)}
        wanted = [replace(one, found=whole.get(id(one.found), one.found)) for one in wanted]
    originals = [_originals(one.found) for one in wanted]
    first = wanted[0]
    frame, channels = _settled_frame(first, originals[0] or first.found, needs, reading)
    raws = [_raw(one, files, frame, needs.masks) for one, files in zip(wanted, originals, strict=True)]
    reading = settle_values(raws, reading)
    sets = [raw.settled(reading) for raw in raws]
    if frame.channels is None:
        # A part that happens to be all grey is still part of a set in colour.
        frame = replace(frame, channels=3 if channels == 3 else sets[0].shape[0])
    sets = [framed(data, frame) for data in sets]
    decisions = {"image_shape": sets[0].shape, "crop": frame.crop, "stated_size": first.options.image_size}
    return sets, reading.model_copy(update=decisions)


def image_shape(
    found: Found, options: DataOptions, wanted: Part | None, needs: Needs = ANYTHING, limit: int | None = None
) -> tuple[int, int, int]:
    """The (C, H, W) that a source's images will have, found without decoding them."""
    if needs.every_file and isinstance(found, ImageSet):
        found = found.with_every_file()
    first = Wanted(found, options, choose_part(found.name, parts_of(found), wanted, options.part), limit)
    frame, channels = _settled_frame(first, found, needs, UNSETTLED)
    assert frame.size is not None
    return frame.channels or channels, frame.size[1], frame.size[0]


def _settled_frame(first: Wanted, files: Found, needs: Needs, reading: Reading) -> tuple[Frame, int]:
    """The frame, and the channels of the first source's own images."""
    sizes, channels, total = _survey(files, first.part)
    return _frame(needs, first, reading).settle(sizes, channels, min(total, first.limit or total)), channels


def _survey(found: Found, part: str) -> tuple[list[Size], int, int]:
    """The sizes of some of a source's images, their channels, and how many the part has."""
    if isinstance(found, ImageSet):
        total = len(found.members(part)) or len(found.examples)
        return found.survey.sizes, found.survey.channels, total
    assert isinstance(found, ArraySet | Dataset)
    total, channels, height, width = found.x.shape if isinstance(found, Dataset) else found.images(part).shape
    return [(width, height)], 3 if isinstance(found, ArraySet) and found.has_alpha(part) else channels, total


def _frame(needs: Needs, first: Wanted, reading: Reading) -> Frame:
    shape, crop = needs.shape, needs.crop
    if shape is None and reading.image_shape:
        shape, crop = reading.image_shape, reading.crop
    if shape is not None:
        return Frame(values=shape[0]) if len(shape) == 1 else Frame((shape[2], shape[1]), shape[0], crop)
    side = first.options.image_size
    if side is None and isinstance(first.found, Dataset):
        side = first.found.reading.stated_size
    size = (side, side) if side else None
    return Frame(size, crop=crop, max_side=needs.max_side, photograph_pixels=needs.photograph_pixels)


def _originals(found: Found) -> ImageSet | None:
    if not isinstance(found, Dataset) or found.originals is None or not found.originals.still_give(found):
        return None
    files = find(found.originals.path, found.originals.options)
    return files if isinstance(files, ImageSet) else None


def _raw(one: Wanted, originals: ImageSet | None, frame: Frame, masked: bool) -> RawImages:
    found = one.found
    if isinstance(found, ImageSet):
        return found.raw(one.part, one.options, frame, one.limit, masked)
    if isinstance(found, ArraySet):
        return found.raw(one.part, one.options, one.limit, masked)
    assert isinstance(found, Dataset)
    data = replace(found.limited(one.limit), originals=None)
    if not masked:
        data = replace(data, masks=None, mask_names=())
    if originals is None or (frame.size == (data.shape[2], data.shape[1]) and frame.crop is None):
        return RawImages.of_loaded(data)
    assert found.originals is not None
    position = {example.image.name: position for position, example in enumerate(originals.examples)}
    raw = originals.decoded([position[name] for name in data.names], frame, data.masks is not None)
    notes = (*(note for note in data.notes if not is_resizing_note(note)), *raw.data.notes)
    data = replace(data, x=raw.data.x, masks=raw.data.masks, own_sizes=raw.data.own_sizes, notes=notes)
    return replace(raw, data=data, stated=found.originals.options.pixel_range)
