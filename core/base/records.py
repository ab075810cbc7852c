"""Typed values that hold arrays, stored as JSON beside safetensors and never as a pickle."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo
from pydantic_core import from_json

from core.base.errors import InputError
from core.base.files import remove_file, replacing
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
        # The old JSON goes first and the new one comes last, so that its presence means a whole record.
        with replacing(path) as fields_draft, replacing(_arrays_of(path)) as arrays_draft:
            arrays_draft.write_bytes(safetensors.numpy.save(arrays))
            fields_draft.write_bytes(f'{{"format": {FORMATS["run"]}, "record": {fields}}}'.encode())
            remove_file(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with opening_stored(f"{path.name} is missing, damaged or not a saved {cls.__name__}."):
            stored = json.loads(path.read_bytes())
            require_known_format("run", stored["format"], path.name)
            with opening_stored(f"{_arrays_of(path).name}, which belongs beside {path.name}, is missing or damaged."):
                arrays = safetensors.numpy.load_file(_arrays_of(path))
            return cls.model_validate(stored["record"], context=arrays)


def damaged_file(path: Path) -> Path | None:
    """Which of a saved record's two files is missing or cut short, if either is. It loads no arrays."""
    for file in (path, _arrays_of(path)):
        try:
            with opening_stored(file.name):
                facts = file.stat()
                _parse(file, facts.st_size, facts.st_mtime_ns)
        except InputError:
            return file
    return None


@lru_cache(maxsize=4096)
def _parse(file: Path, size: int, modified: int) -> None:
    """Raises unless the file is whole. Pages ask often, so a file that passed is not read again until it changes."""
    if file.suffix == ".safetensors":
        safetensors.safe_open(file, "numpy")
    else:
        from_json(file.read_bytes())


def _arrays_of(path: Path) -> Path:
    return path.with_suffix(".safetensors")
