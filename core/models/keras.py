"""Keras files, through Keras itself on its PyTorch backend. Opening one can run its code, so it needs trust."""

import functools
import importlib.util
import io
import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from core.base.errors import InputError
from core.base.seeds import borrowed_global_seed
from core.models.assemble import assemble
from core.models.classifier import Classifier
from core.models.messages import NeedsTrustError
from core.models.options import ModelOptions
from core.models.pytorch.trusted import Compiled, naming_in_errors
from core.models.shapes import Shape, find_intake


def read_keras(path: Path, options: ModelOptions, data_shape: Shape | None) -> Classifier:
    if not options.trust:
        raise NeedsTrustError(f"{path.name} is a Keras file, which can run any code when it is opened.")
    if importlib.util.find_spec("keras") is None:
        raise InputError(f"{path.name} is a Keras file. To open it, install Keras: pip install keras.")
    content = path.read_bytes()
    with naming_in_errors(path.name):
        network = Compiled(content, functools.partial(_open, ".keras" if content.startswith(b"PK") else ".h5"))
        opened: Any = network.program
        inputs = opened.model.inputs
    if len(inputs) != 1:
        raise InputError(f"The model has {len(inputs)} inputs. Save it with one: a batch of images, or of rows.")
    return assemble(network, find_intake(tuple(inputs[0].shape[1:]), options.input_shape, data_shape), "Keras")


def _keras() -> Any:
    """Keras takes its backend from the environment, once."""
    os.environ["KERAS_BACKEND"], before = "torch", os.environ.get("KERAS_BACKEND")
    try:
        import keras
    finally:
        del os.environ["KERAS_BACKEND"]
        os.environ.update({} if before is None else {"KERAS_BACKEND": before})
    if keras.backend.backend() != "torch":
        raise InputError(
            f"Keras is already running on {keras.backend.backend()}. "
            "Set KERAS_BACKEND=torch before it is imported, or export the model to ONNX."
        )
    return keras


def _open(suffix: str, file: io.BytesIO) -> nn.Module:
    keras = _keras()
    with tempfile.TemporaryDirectory() as folder, keras.device("cpu"), borrowed_global_seed(0):
        path = Path(folder, f"model{suffix}")
        path.write_bytes(file.getvalue())
        if suffix == ".h5":
            _add_input_layer(path)
        model = keras.saving.load_model(path, compile=False, safe_mode=False)
        # Dropout draws a new seed at each loading, which would give the same file another fingerprint.
        for variable in model.variables:
            if variable.name.startswith("seed_generator_state"):
                variable.assign(0 * variable)
        return _Predicting(model)


def _add_input_layer(path: Path) -> None:
    """Early versions of Keras 2 saved a Sequential without an input layer, which Keras 3 cannot read."""
    import h5py

    with h5py.File(path, "r+") as file:
        if "model_config" not in file.attrs:
            raise InputError("The HDF5 file holds no network, or weights alone. Save the whole with model.save().")
        saved = json.loads(file.attrs["model_config"])
        if saved["class_name"] != "Sequential":
            return
        layers = saved["config"] if isinstance(saved["config"], list) else saved["config"]["layers"]
        if layers[0]["class_name"] != "InputLayer" and (shape := layers[0]["config"].pop("batch_input_shape", None)):
            layers = [{"class_name": "InputLayer", "config": {"name": "input", "batch_shape": shape}}, *layers]
            file.attrs["model_config"] = json.dumps(saved | {"config": {"name": "model", "layers": layers}})


class _Predicting(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Any:
        import keras

        # Keras would otherwise move every tensor to a GPU, wherever the weights are.
        with keras.device(str(x.device)), warnings.catch_warnings(action="ignore"):
            return self.model(x, training=False)
