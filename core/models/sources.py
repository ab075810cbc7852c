"""What a model's name points to, and which format it is in. Nothing here imports PyTorch."""

import json
import re
import zipfile
from pathlib import Path
from typing import Literal

import safetensors

from core.base.errors import InputError
from core.base.files import SAMPLE_PREFIX, SAMPLES, locate
from core.models import limits
from core.models.messages import is_keras, unreadable
from core.models.options import HUB_PREFIX, KERAS_SUFFIXES, MODEL_SUFFIXES

Format = Literal["native", "safetensors", "onnx", "checkpoint", "script", "export"]

METADATA_KEY = "netassay"
SEGMENTERS = ("unet", "deeplabv3+")


def hub_name(source: str | Path) -> str | None:
    """timm/NAME, if that is what the source says and there is no such file."""
    name = str(source).removeprefix("hf-hub:").removeprefix("hf_hub:")
    if not re.fullmatch(rf"{HUB_PREFIX}\w[\w.-]{{0,100}}", name) or Path(name).suffix in MODEL_SUFFIXES:
        return None
    return None if Path(name).exists() else name


def model_files(path: Path) -> list[Path]:
    """The file itself, or the models in a folder, without the files that only serve them."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    models = [file for file in files if file.suffix.lower() in (*MODEL_SUFFIXES, *KERAS_SUFFIXES)]
    has_onnx = any(file.suffix.lower() == ".onnx" for file in models)
    return [file for file in models if not (has_onnx and file.suffix == ".bin")]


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
    if suffix in KERAS_SUFFIXES or start.startswith(b"\x89HDF"):
        raise is_keras(path.name)
    if start[4:9] == b"\0\0\0\0{":
        return "native" if METADATA_KEY in metadata(path) else "safetensors"
    if start.startswith(b"PK"):
        return _zip_format(path)
    if start[0] == 0x08 or (suffix == ".onnx" and start[0] != 0x80):
        return "onnx"
    if start[0] == 0x80 or suffix in MODEL_SUFFIXES:
        return "checkpoint"
    raise InputError(f"{path.name} is not a model. netassay reads ONNX, safetensors and PyTorch files.")


def _zip_format(path: Path) -> Format:
    with unreadable(path), zipfile.ZipFile(path) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "export"
    if "constants.pkl" in names:
        return "script"
    if "data.pkl" in names:
        return "checkpoint"
    if names & {"model.weights.h5", "saved_model.pb"}:
        raise is_keras(path.name)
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
