"""What a model's name points to, and which format it is in. Nothing here imports PyTorch."""

import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import safetensors

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, SAMPLES, locate
from core.models import limits
from core.models.messages import is_tensorflow, unreadable
from core.models.options import HUB_PREFIX, KERAS_SUFFIXES, MODEL_SUFFIXES

Format = Literal["native", "safetensors", "onnx", "checkpoint", "script", "export", "shards", "keras"]

METADATA_KEY = "netassay"
SEGMENTERS = ("unet", "deeplabv3+", "encoder-decoder")
CONFIG, PROCESSOR_CONFIG = "config.json", "preprocessor_config.json"
SHARD_INDEX = "model.safetensors.index.json"
USUAL_WEIGHTS = ("model.safetensors", SHARD_INDEX, "pytorch_model.bin", "model.onnx")
"""What a folder in the hub's layout calls its weights, in the order of preference."""
_SETTINGS_BYTES = 2**24
"""ImageNet-21k's class names take 2 MB."""


def hub_name(source: str | Path) -> str | None:
    """OWNER/NAME on the Hugging Face hub, if that is what the source says and it cannot be a path."""
    name = str(source).removeprefix("hf-hub:").removeprefix("hf_hub:")
    if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,100}", name, re.ASCII) or Path(name).exists():
        return None
    if Path(name).suffix.lower() in (*MODEL_SUFFIXES, *KERAS_SUFFIXES, ".json"):
        return None
    if name.startswith(HUB_PREFIX):
        return name
    # A slip in the name of a file should not be sent to the hub.
    return None if isinstance(source, Path) or Path(name).parent.is_dir() else name


def model_files(path: Path) -> list[Path]:
    """The file itself, or the models in a folder, without the files that only serve them."""
    if not path.is_dir():
        return [path]
    if (path / CONFIG).is_file() and (usual := [path / name for name in USUAL_WEIGHTS if (path / name).is_file()]):
        return usual[:1]
    files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    models = [file for file in files if file.suffix.lower() in (*MODEL_SUFFIXES, *KERAS_SUFFIXES)]
    has_onnx = any(file.suffix.lower() == ".onnx" for file in models)
    return [file for file in models if not (has_onnx and file.suffix == ".bin")]


def model_name(path: Path) -> str:
    """A file that has the same name in every model's folder goes by the folder, or if that is a hash, by its kind."""
    if path.name not in USUAL_WEIGHTS or not (path.parent / CONFIG).is_file():
        return path.stem
    folder = path.absolute().parent.name
    if not re.fullmatch("[0-9a-f]{16,}", folder):
        return folder
    with suppress(InputError):
        settings = folder_settings(path)
        return f"{settings.get('architecture') or settings.get('model_type') or path.stem!s:.60}"
    return path.stem


def folder_settings(path: Path, name: str = CONFIG) -> dict[str, Any]:
    """What a folder in the hub's layout says about these weights. timm's `pretrained_cfg` is merged into it."""
    if path.name not in USUAL_WEIGHTS or not (path.parent / name).is_file():
        return {}
    settings = read_json(locate(path.parent / name))
    inner = settings.get("pretrained_cfg")
    return (inner if isinstance(inner, dict) else {}) | settings


def file_beside(path: Path, name: str) -> Path:
    """A file of weights that a model names. It may lie in the model's own folder, and nowhere else."""
    if PureWindowsPath(name).name != name or "\0" in name or len(name.encode(errors="replace")) > 255:
        raise InputError(f"{path.name} asks for weights from outside its own folder, which is not allowed.")
    if not (path.parent / name).is_file():
        raise InputError(f"{path.name} keeps its weights in {name:.100}. Supply that file together with it.")
    return locate(path.parent / name)


def read_json(path: Path) -> dict[str, Any]:
    limits.require_within(path.stat().st_size, _SETTINGS_BYTES, f"bytes in its {path.name}")
    with unreadable(path):
        return dict(json.loads(path.read_bytes()))


def model_file(source: str | Path) -> Path:
    path = locate(source)
    models = model_files(path)
    if not models:
        raise InputError(f"{path.name} holds no model file ({', '.join(MODEL_SUFFIXES)}).")
    if len(models) > 1:
        raise InputError(f"{path.name} holds several models ({models[0].name}, {models[1].name}). Name one of them.")
    return models[0]


def format_of(path: Path) -> Format:
    """By content, since .pt alone stands for three formats."""
    limits.require_within(path.stat().st_size, limits.FILE_BYTES, "bytes")
    with path.open("rb") as file:
        start = file.read(32)
    suffix = path.suffix.lower()
    if not start:
        raise InputError(f"{path.name} is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer, not the model itself. Fetch it with git lfs pull.")
    if start.startswith(b"\x89HDF"):
        return "keras"
    if suffix in KERAS_SUFFIXES and not start.startswith(b"PK"):
        raise is_tensorflow(path.name)
    if path.name == SHARD_INDEX:
        return "shards"
    if start[4:9] == b"\0\0\0\0{":
        return "native" if METADATA_KEY in metadata(path) else "safetensors"
    if start.startswith(b"PK"):
        return _zip_format(path)
    if start[0] == 0x08 or (suffix == ".onnx" and start[0] != 0x80):
        return "onnx"
    if start[0] == 0x80 or suffix in MODEL_SUFFIXES:
        return "checkpoint"
    raise InputError(f"{path.name} is not a model. netassay reads ONNX, safetensors, PyTorch and Keras files.")


def _zip_format(path: Path) -> Format:
    with unreadable(path), zipfile.ZipFile(path) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "export"
    if "constants.pkl" in names:
        return "script"
    if "data.pkl" in names:
        return "checkpoint"
    if "model.weights.h5" in names:
        return "keras"
    if "saved_model.pb" in names:
        raise is_tensorflow(path.name)
    raise InputError(f"{path.name} is an archive, but not one that PyTorch wrote. Give the model's own file.")


def metadata(path: Path) -> dict[str, str]:
    with unreadable(path), safetensors.safe_open(path, "numpy") as stored:
        return stored.metadata() or {}


def is_native_classifier(path: Path) -> bool:
    header = metadata(path).get(METADATA_KEY) if path.suffix == ".safetensors" else None
    blueprint = json.loads(header or "{}").get("blueprint")
    return bool(blueprint) and blueprint["architecture"] not in SEGMENTERS


def sample_classifiers() -> list[str]:
    paths = [path for path in sorted(SAMPLES.rglob("*.safetensors")) if not path.is_relative_to(SAMPLES / "runs")]
    names = [path.relative_to(SAMPLES).with_suffix("").as_posix() for path in paths if is_native_classifier(path)]
    return [SAMPLE_PREFIX + name for name in sorted(names, key=lambda name: "/" in name)]
