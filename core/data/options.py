"""What a user can say about a data file. The defaults read the file as it is; the rest settles ambiguous ones."""

from typing import Literal

from pydantic import Field, field_validator

from core.base.settings import Settings

Part = Literal["train", "val", "test"]
Kind = Literal["number", "category", "date", "text", "id", "ignored", "label"]
Decimal = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
NO_LABEL = "none"

KIND_FIELDS: dict[Kind, str] = {
    "number": "number_columns",
    "category": "category_columns",
    "date": "date_columns",
    "ignored": "ignore_columns",
}
"""The kinds that a user can give a column, and the option that lists the columns of each."""


class SourceOptions(Settings):
    """How one source was saved. Each source of a run can have its own."""

    part: Part | None = Field(
        default=None,
        title="Part",
        description="Which part to use of data that has train, val and test parts. By default the analysis chooses.",
    )
    sheet: str | None = Field(
        default=None, title="Sheet", description="The name of the workbook's sheet. By default, the largest."
    )
    header_row: int | None = Field(
        default=None,
        ge=0,
        le=100,
        title="Header row",
        description="The row that holds the column names, counting from 1, or 0 if none does.",
    )
    separator: Literal["auto", "comma", "semicolon", "tab", "pipe", "space"] = Field(
        default="auto", title="Separator", description="What stands between the cells of a text file."
    )
    encoding: str | None = Field(
        default=None, title="Encoding", description="A text file's encoding, such as utf-8, cp1252 or gbk."
    )
    decimal: Literal["auto", "point", "comma"] = Field(
        default="auto", title="Decimal mark", description="Whether one and a half is written 1.5 or 1,5."
    )
    date_order: Literal["auto", "day-first", "month-first"] = Field(
        default="auto", title="Date order", description="Whether 01/02/2024 is 1 February or 2 January."
    )
    image_labels: Literal["auto", "none"] = Field(
        default="auto",
        title="Image labels",
        description="auto takes classes from an index file, from folders or from names such as 2_403.jpg.",
    )
    pixel_range: tuple[float, ...] = Field(
        default=(), title="Pixel range", description="The values of black and white, such as -1,1 or 0,4095."
    )

    @field_validator("pixel_range")
    @classmethod
    def _black_then_white(cls, ends: tuple[float, ...]) -> tuple[float, ...]:
        if ends and (len(ends) != 2 or ends[0] >= ends[1]):
            raise ValueError("give two numbers, the smaller first")
        return ends


class DataOptions(SourceOptions):
    """Also what the columns mean and the size of images, which all the sources of a run share."""

    label: str | None = Field(
        default=None,
        title="Label column",
        description="The column of known answers. It is never used as a feature. "
        "By default, one with a name such as label, class, target or anomaly. none says that there is no such column.",
    )
    number_columns: tuple[str, ...] = Field(
        default=(), title="Number columns", description="Columns to read as numbers."
    )
    category_columns: tuple[str, ...] = Field(
        default=(), title="Category columns", description="Columns to read as categories, even if they hold numbers."
    )
    date_columns: tuple[str, ...] = Field(default=(), title="Date columns", description="Columns to read as dates.")
    ignore_columns: tuple[str, ...] = Field(
        default=(), title="Ignored columns", description="Columns to leave out of the analysis."
    )
    image_size: int | None = Field(
        default=None,
        ge=4,
        le=4096,
        title="Image size",
        description="Resize images to squares of this many pixels a side, unless a model sets the size.",
    )

    def chosen_kinds(self) -> dict[str, Kind]:
        """The kind of each column that the user named."""
        kinds = {name: kind for kind, field in KIND_FIELDS.items() for name in getattr(self, field)}
        if self.label is not None and not self.no_label:
            kinds[self.label] = "label"
        return kinds

    @property
    def no_label(self) -> bool:
        return self.label is not None and self.label.casefold() in ("", NO_LABEL)

    def overridden(self, own: SourceOptions) -> "DataOptions":
        """These options, with whatever `own` sets in their place."""
        return DataOptions(**self.model_dump() | own.model_dump(exclude_defaults=True))


AS_FOUND = DataOptions()
AS_THE_FIRST = SourceOptions()
"""For a second source: whatever it leaves unset follows the first source's options."""
