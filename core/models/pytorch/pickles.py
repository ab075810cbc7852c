"""Reading what `torch.save` wrote without calling anything that it names.

Every class and function in the pickle is replaced by a `Stub` that only remembers its arguments. `torch.load` with
`weights_only` would also run no foreign code, but it calls built-ins with which a few bytes can fill the memory.
"""

import io
import pickle
import pickletools
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from core.base.errors import InputError
from core.models import limits
from core.models.messages import NeedsTrustError

_MAGIC = 0x1950A86A20F9469CFC6C
"""What torch.save's older format starts with."""
# Round limits, against a small file that asks for a great deal of memory.
_MOST_INSTRUCTIONS = 2_000_000
_MOST_COMPRESSION = 10
_STORAGES = {
    f"torch.{name}Storage": dtype
    for name, dtype in {
        "Float": torch.float32,
        "Double": torch.float64,
        "Half": torch.float16,
        "BFloat16": torch.bfloat16,
        "Long": torch.int64,
        "Int": torch.int32,
        "Short": torch.int16,
        "Char": torch.int8,
        "Byte": torch.uint8,
        "Bool": torch.bool,
    }.items()
}
_TENSORS = ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2")
_PARAMETERS = ("torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state")
_USUAL_PACKAGES = {
    *("torch", "torchvision", "numpy", "collections", "argparse", "pathlib", "datetime", "typing", "functools"),
    *("lightning", "pytorch_lightning", "lightning_fabric", "omegaconf", "easydict", "yacs", "copy_reg", "copyreg"),
}
_USUAL_BUILT_INS = {"set", "frozenset", "dict", "list", "tuple", "int", "long", "float", "complex", "slice", "range"}
_USUAL_BUILT_INS |= {"xrange", "object", "bytes", "bytearray", "str", "unicode", "encode", "SimpleNamespace"}


class Stub(dict):
    """What a call in the pickle gives. It is a dict so that the pickle can fill it, as it would an OrderedDict."""

    name = ""
    arguments: tuple = ()
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "Stub":
        stub = super().__new__(cls)
        stub.arguments = arguments
        return stub

    def __init__(self, *arguments: Any, **_: Any) -> None:
        # Python 2 passed an OrderedDict its items.
        if self.name == "collections.OrderedDict" and arguments and isinstance(arguments[0], list):
            self.update(arguments[0])

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def extend(self, items: Any) -> None:
        """Lists of a special type, such as a deque of losses, hold nothing that is needed."""

    append = extend


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, storages: dict[str, torch.dtype]) -> None:
        super().__init__(stream, encoding="latin1")
        self.storages = storages

    def find_class(self, module: str, name: str) -> type[Stub]:
        built_in = module in ("builtins", "__builtin__", "_codecs", "types") and name in _USUAL_BUILT_INS
        if not built_in and module.partition(".")[0] not in _USUAL_PACKAGES:
            raise NeedsTrustError(f"Opening this file would run {f'{module}.{name}':.100}, so it was not opened.")
        return type("Stub", (Stub,), {"name": f"{module}.{name}"})

    def persistent_load(self, reference: Any) -> Any:
        if reference[0] == "module":
            return reference[1]
        _, kind, key, _, _, *view = reference
        if kind.name not in _STORAGES or any(view):
            raise NeedsTrustError(f"This file holds tensors of an unusual kind ({kind.name:.100}).")
        self.storages[key] = _STORAGES[kind.name]
        return key


class Checkpoint:
    """`content` is the saved object, made of plain values and stubs. `tensor` gives a stub's tensor."""

    def __init__(self, path: Path) -> None:
        self._dtypes: dict[str, torch.dtype] = {}
        self._storages: dict[str, Tensor] = {}
        self._values = self._stored = 0
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
        self.content = self._read_zip(path) if zipped else self._read_stream(io.BytesIO(path.read_bytes()))

    def tensor(self, value: Any) -> Tensor | None:
        if isinstance(value, Stub) and value.name in _PARAMETERS:
            value = value.arguments[0]
        if not isinstance(value, Stub) or value.name not in _TENSORS:
            return None
        key, offset, shape, strides = value.arguments[:4]
        tensor = self._storages[key].as_strided(shape, strides, offset)
        # With strides of zero, or by sharing, a few stored numbers can stand for any amount.
        self._values += tensor.numel()
        limits.require_within(self._values, 1_000_000 + 8 * self._stored, "weights declared by a small file")
        return tensor

    def _unpickle(self, stream: io.BytesIO) -> Any:
        start = stream.tell()
        for count, (instruction, argument, _) in enumerate(pickletools.genops(stream)):
            # The unpickler makes room for as many objects as the largest number that it is told to file one under.
            number = int(argument or 0) if instruction.name.endswith("PUT") else 0
            limits.require_within(max(count, number), _MOST_INSTRUCTIONS, "objects in its pickle")
            if instruction.name.startswith("EXT"):
                raise NeedsTrustError("This file calls registered extension code, so it was not opened.")
        stream.seek(start)
        return _Unpickler(stream, self._dtypes).load()

    def _keep(self, key: str, content: bytes) -> None:
        dtype = self._dtypes[key]
        self._storages[key] = torch.frombuffer(bytearray(content), dtype=dtype) if content else torch.empty(0).to(dtype)
        self._stored += len(self._storages[key])

    def _read_zip(self, path: Path) -> Any:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            limit = min(limits.FILE_BYTES, 2**20 + _MOST_COMPRESSION * path.stat().st_size)
            limits.require_within(unpacked, limit, "bytes when unpacked")

            def read(name: str) -> bytes:
                with archive.open(name) as entry:
                    return entry.read(archive.getinfo(name).file_size)

            folder = archive.namelist()[0].partition("/")[0]
            content = self._unpickle(io.BytesIO(read(f"{folder}/data.pkl")))
            for key in self._dtypes:
                self._keep(key, read(f"{folder}/data/{key}"))
        return content

    def _read_stream(self, stream: io.BytesIO) -> Any:
        """The format before PyTorch 1.6: five pickles, then each storage's length and bytes."""
        if self._unpickle(stream) != _MAGIC:
            raise InputError("This file is a pickle that torch.save did not write. Export the model to ONNX.")
        _version, _system, content, keys = (self._unpickle(stream) for _ in range(4))
        for key in keys:
            size = int.from_bytes(stream.read(8), "little") * self._dtypes[key].itemsize
            self._keep(key, stream.read(size))
            if self._storages[key].nbytes != size:
                raise EOFError
        return content
