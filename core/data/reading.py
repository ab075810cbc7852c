"""Every decision that is made in turning files into arrays.

A Reading is settled once for all the sources of a run, is stored in whatever outlives the run, and is applied as it
stands to later files. Only what it leaves open is decided afresh.
"""

from collections.abc import Collection, Mapping
from typing import Literal

from pydantic import Field

from core.base.settings import Settings
from core.data.crop import Crop
from core.data.options import DateOrder, Decimal, Kind, SourceOptions

Storage = Literal["8-bit", "deep", "float"]
"""How pixels were saved: as bytes, as the longer whole numbers of a camera, or as any other numbers."""
PixelRanges = dict[Storage, tuple[float, float]]
MOST_SPELLINGS = 1000
"""Of one column's categories, the commonest are kept. No method tells more than a few dozen apart."""


class ColumnReading(Settings):
    name: str
    kind: Kind
    why: str = ""
    """For a column that is left out, the reason."""
    unit: str = ""
    categories: tuple[str, ...] = ()
    """The spelling that each value is given."""
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    """These two decide for a file whose own cells could be read either way."""
    utc_offset: int | None = None
    """In minutes: the zone whose clock the times are read on."""


class MaskReading(Settings):
    kind: Literal["numbers", "two-tones", "colours"]
    colours: tuple[int, ...] = ()
    """For each class number, its grey level or packed colour."""


class Reading(Settings):
    sources: tuple[SourceOptions, ...] = ()
    """What was said of each source, and the sheet that was read."""
    columns: tuple[ColumnReading, ...] = ()
    class_names: tuple[str, ...] = ()
    """In the order of their numbers. Empty where the labels are 0, 1, 2 and so on."""
    image_shape: tuple[int, int, int] | None = None
    """(C, H, W)."""
    crop: Crop | None = None
    stated_size: int | None = None
    """The side that the user asked for, which no method shrinks."""
    pixel_ranges: PixelRanges = Field(default_factory=dict)
    """The values of black and white. The usual 0 to 1 and 0 to 255 show themselves, and are not listed."""
    masks: MaskReading | None = None
    mask_names: tuple[str, ...] = ()

    @property
    def number_columns(self) -> tuple[tuple[str, str], ...]:
        """The name and unit of each column that a classifier is given, in order."""
        return tuple((column.name, column.unit) for column in self.columns if column.kind == "number")

    def for_sharing(self, needed: Mapping[str, Collection[str]] | None = None) -> "Reading":
        """For a file that is passed on. Of the data's own words it keeps the labels, and the `needed` categories."""
        columns = []
        for column in self.columns:
            if column.kind != "label":
                column = column.model_copy(update={"categories": tuple((needed or {}).get(column.name, ()))})
            columns.append(column)
        return self.model_copy(update={"columns": tuple(columns)})


UNSETTLED = Reading()
