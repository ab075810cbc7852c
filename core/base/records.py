"""Typed values that hold arrays, stored as JSON beside safetensors and never as a pickle."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from core.base.files import write_whole
from core.base.formats import FORMATS, opening_stored, require_known_format


def _stow(array: np.ndarray, info: SerializationInfo) -> Any:
    if info.context is None:
        return array.tolist()
    key = str(len(info.context))
    info.context[key] = np.asarray(array, order="C")
    return key


def _fetch(value: Any, info: ValidationInfo) -> np.ndarray:
    return np.asarray(value) if info.context is None else info.context[value]


Array = Annotated[np.ndarray, PlainValidator(_fetch), PlainSerializer(_stow, when_used="json")]
"""A field that holds numbers or booleans. Text belongs in a `list[str]`."""


class Record(BaseModel):
    """A frozen value made of plain fields, `Array`s, settings and other records."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", defer_build=True)

    def save(self, path: Path) -> None:
        """Write `path`, a .json file, and a .safetensors file of the same name for the arrays."""
        arrays: dict[str, np.ndarray] = {}
        fields = self.model_dump_json(context=arrays)
        # The JSON goes last, so that its presence means a whole record.
        write_whole(path.with_suffix(".safetensors"), safetensors.numpy.save(arrays))
        write_whole(path, f'{{"format": {FORMATS["run"]}, "record": {fields}}}'.encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with opening_stored(f"{path.name} is missing, damaged or not a saved {cls.__name__}."):
            stored = json.loads(path.read_bytes())
            require_known_format("run", stored["format"], path.name)
            arrays = safetensors.numpy.load_file(path.with_suffix(".safetensors"))
            return cls.model_validate(stored["record"], context=arrays)
