"""Everything that runs a file's own code. Nothing here may be called without the user's trust."""

import io
import pickle
import runpy
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from core.base.errors import InputError
from core.base.files import locate
from core.base.seeds import borrowed_global_seed
from core.models.messages import first_line
from core.models.pytorch.architectures import Architecture
from core.models.shapes import Declared


@contextmanager
def naming_in_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} could not be loaded: {type(error).__name__}: {first_line(error)}.") from error


def definitions(arch: str, model_folder: Path) -> dict[str, Any]:
    """What my_net.py defines, for `my_net.py:Net`. It may lie beside the model, and import its own neighbours."""
    file = arch.rpartition(":")[0]
    beside = model_folder / file
    path = locate(beside if beside.is_file() and not Path(file).exists() else file).absolute()
    sys.path.insert(0, str(path.parent))
    try:
        with naming_in_errors(path.name), borrowed_global_seed(0):
            defined = runpy.run_path(str(path))
        for neighbour in _imported_from(path.parent):
            locate(neighbour)
        return defined
    finally:
        sys.path.remove(str(path.parent))


def _imported_from(folder: Path) -> list[Path]:
    """The modules that lie directly in this folder. They too are inputs of a run."""
    files = (folder / f"{name}.py" for name in list(sys.modules) if "." not in name)
    return [file for file in files if file.is_file()]


def own_architecture(arch: str, defined: dict[str, Any]) -> Architecture:
    """`Net` is a class or a function that needs no arguments, or a module that is already built."""
    file, _, name = arch.rpartition(":")
    if name not in defined:
        raise InputError(f"{file} defines nothing named {name}.")
    with naming_in_errors(arch), borrowed_global_seed(0):
        network = defined[name] if isinstance(defined[name], nn.Module) else defined[name]()
    if not isinstance(network, nn.Module):
        raise InputError(f"{arch} does not give a torch.nn.Module.")
    return Architecture(f"{Path(file).name}:{name}", lambda: network)


def unpickle(path: Path, defined: dict[str, Any]) -> Any:
    """Classes that lived in the training script are looked for among those `defined`."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            try:
                return super().find_class(module, name)
            except (ImportError, AttributeError) as error:
                if name in defined:
                    return defined[name]
                raise InputError(f"{path.name} needs {module}.{name}. Add --arch my_net.py:{name}.") from error

    reader: Any = types.ModuleType("reader")
    reader.Unpickler, reader.load = Unpickler, lambda file, **settings: Unpickler(file, **settings).load()
    with naming_in_errors(path.name):
        return torch.load(path, "cpu", reader, weights_only=False)


class Compiled(nn.Module):
    """TorchScript, an exported program or Keras. They cannot be pickled, so copies are made from the file's bytes."""

    def __init__(self, content: bytes, open_: Callable[[io.BytesIO], nn.Module]) -> None:
        super().__init__()
        self.arguments = (content, open_)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.program = open_(io.BytesIO(content))

    def __reduce__(self) -> tuple:
        return Compiled, self.arguments, {"weights": [weight.detach() for weight in self.program.parameters()]}

    @torch.no_grad()
    def __setstate__(self, state: dict) -> None:
        """The weights may have been fine-tuned since the file was read."""
        for weight, value in zip(self.program.parameters(), state["weights"], strict=True):
            weight.copy_(value)

    def train(self, mode: bool = True) -> "Compiled":
        """An exported program raises an error when asked to change its mode."""
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self.program(x)


def _open_script(file: io.BytesIO) -> nn.Module:
    return torch.jit.load(file, map_location="cpu").eval()


def _open_export(file: io.BytesIO) -> nn.Module:
    return torch.export.load(file).module()


def load_script(path: Path) -> nn.Module:
    with naming_in_errors(path.name):
        return Compiled(path.read_bytes(), _open_script)


def load_export(path: Path) -> tuple[nn.Module, Declared]:
    """The program and the shape of its input, batch axis first."""
    with naming_in_errors(path.name):
        network = Compiled(path.read_bytes(), _open_export)
        graph: Any = network.program.graph
        example = graph.find_nodes(op="placeholder")[0].meta["val"]
    return network, tuple(size if isinstance(size, int) else None for size in example.shape)
