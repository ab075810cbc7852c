"""Files of named arrays: NumPy's .npz and .npy, MATLAB's .mat, and the IDX files of MNIST."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from core.base.errors import InputError
from core.data import limits
from core.data.entries import ARRAYS, Entry, open_zip


@dataclass(frozen=True)
class Stored:
    """An array whose shape is known, and whose values are read only if they are needed."""

    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]

    @classmethod
    def of(cls, array: np.ndarray) -> "Stored":
        return cls(array.shape, lambda: array)


_IDX_NAME = re.compile(r"idx\d?([-.]u?byte)?$|-ubyte$", re.IGNORECASE)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
"""By the third byte of the file. The fourth is the number of dimensions, and each of those takes four more."""
_MATLAB_HDF5 = 2
"""SciPy's number for the format of MATLAB 7.3."""


def is_idx(name: str) -> bool:
    return bool(_IDX_NAME.search(name.removesuffix(".gz")))


def holds_arrays(entry: Entry) -> bool:
    return entry.suffix in ARRAYS or is_idx(entry.name)


def list_arrays(entries: list[Entry]) -> dict[str, Stored]:
    """The arrays of one or several files, each under its own name and, among several, its file's."""
    arrays = {}
    for entry in entries:
        with limits.reading(entry.name, "a file of arrays"):
            found = {".npz": _npz, ".npy": _npy, ".mat": _mat}.get(entry.suffix, _idx)(entry)
        for key, stored in found.items():
            if key and len(entries) == 1:
                arrays[key] = stored
            else:
                arrays[f"{entry.name} {key}".strip()] = stored
    return arrays


def _npy(entry: Entry) -> dict[str, Stored]:
    with entry.open() as stream:
        version = np.lib.format.read_magic(stream)
        header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, dtype = header(stream)

    def read() -> np.ndarray:
        if dtype.hasobject:
            raise InputError(
                f"{entry.name} holds pickled Python objects, which could run code, so it was not opened. "
                "Save it again as plain numbers or text, with .astype(float) or .astype(str)."
            )
        limits.check(entry.name, math.prod(shape) * dtype.itemsize, limits.UNPACKED_BYTES, "bytes")
        with limits.reading(entry.name, "an array"), entry.open() as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    return {"": Stored(shape, read)}


def _npz(entry: Entry) -> dict[str, Stored]:
    with entry.open() as stream:
        members = [name for name in open_zip(entry.name, stream).namelist() if name.endswith(".npy")]

    def open_member(member: str) -> IO[bytes]:
        return open_zip(entry.name, entry.open()).open(member)

    return {
        name.removesuffix(".npy"): _npy(Entry(f"{name} in {entry.name}", partial(open_member, name)))[""]
        for name in members
    }


def _idx(entry: Entry) -> dict[str, Stored]:
    def read() -> np.ndarray:
        with limits.reading(entry.name, "an IDX file"):
            return np.frombuffer(entry.read(), _IDX_TYPES[head[2]], offset=4 + 4 * head[3]).reshape(shape)

    with entry.open() as stream:
        head = stream.read(4)
        shape = tuple(np.frombuffer(stream.read(4 * head[3]), ">u4").tolist())
    return {"": Stored(shape, read)}


def _mat(entry: Entry) -> dict[str, Stored]:
    import scipy.io
    import scipy.sparse

    def read(key: str) -> np.ndarray:
        with limits.reading(entry.name, "a MATLAB file"), entry.open() as stream:
            array = scipy.io.loadmat(stream, variable_names=[key])[key]
        return array.toarray() if scipy.sparse.issparse(array) else array

    with entry.open() as stream:
        if scipy.io.matlab.matfile_version(stream)[0] == _MATLAB_HDF5:
            return _hdf5_mat(entry, stream)
        shapes = {key: shape for key, shape, kind in scipy.io.whosmat(stream) if kind not in ("cell", "struct")}
    limits.check(entry.name, sum(map(math.prod, shapes.values())), limits.CELLS, "numbers")
    return {key: Stored(shape, partial(read, key)) for key, shape in shapes.items()}


def _hdf5_mat(entry: Entry, stream: IO[bytes]) -> dict[str, Stored]:
    """MATLAB 7.3 writes HDF5, column by column. Links and outside storage could name any file, and are not followed."""
    import h5py

    with h5py.File(stream) as file:
        own = {key: file[key] for key in file if isinstance(file.get(key, getlink=True), h5py.HardLink)}
        own = {key: a for key, a in own.items() if isinstance(a, h5py.Dataset) and not (a.external or a.is_virtual)}
        limits.check(entry.name, sum(array.size for array in own.values()), limits.CELLS, "numbers")
        return {key: Stored.of(array[()].T) for key, array in own.items()}
