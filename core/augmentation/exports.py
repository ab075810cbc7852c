"""The files that a comparison leaves for its user."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import nn

from core.augmentation.experiment import Experiment
from core.augmentation.labels import Teaching
from core.augmentation.learners import Learner
from core.augmentation.transform import PatchesAndLabels, save_arrays
from core.base.errors import InputError
from core.base.exports import to_csv
from core.base.files import write_whole
from core.base.seeds import borrowed_global_seed
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.models.adapters import Adapter, AnyBatch
from core.models.classifier import Classifier
from core.models.huggingface.read import Logits
from core.models.messages import first_line
from core.models.native import save_native
from core.models.onnx.export import export_onnx
from core.models.pytorch.trusted import Compiled
from core.training.calibration import Divided


def write_student(folder: Path, model: Classifier, experiment: Experiment) -> None:
    write_model(folder, "segmenter" if experiment.segments else "student", model, experiment.learner)
    if experiment.segments:
        write_whole(folder / "student.onnx", (folder / "segmenter.onnx").read_bytes())


def require_exportable(model: Classifier) -> None:
    """So that a model that could not be handed back is refused before it is trained."""
    try:
        with TemporaryDirectory() as folder:
            export_onnx(model, Path(folder, "model.onnx"))
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{model.name} cannot be written as ONNX ({first_line(error)}), so it could not be handed back. "
            "Give it as ONNX or as PyTorch weights."
        ) from error


def write_model(folder: Path, name: str, model: Classifier, learner: Learner) -> None:
    """As ONNX, and as weights: in netassay's own file if that can describe the network, or else under its keys."""
    export_onnx(model, folder / f"{name}.onnx")
    network = model.network.inner if isinstance(model.network, Divided) else model.network
    if learner.blueprint:
        save_native(model.replace(network=network), learner.blueprint, folder / f"{name}.safetensors")
    elif not model.origin.startswith(("ONNX", "Keras")):
        weights = {key: value.cpu().contiguous().clone() for key, value in _unwrapped(network).state_dict().items()}
        steps = model.preprocessing
        said = {"class_names": model.class_names, "input_size": model.input_shape, "mean": steps.mean, "std": steps.std}
        metadata = {key: json.dumps(value) for key, value in said.items()}
        write_whole(folder / f"{name}.safetensors", safetensors.torch.save(weights, metadata))


def _unwrapped(network: nn.Module) -> nn.Module:
    """The user's own module, whose keys their code expects."""
    while isinstance(network, Adapter | AnyBatch | Compiled | Logits):
        (network,) = network.children()
    return network


def write_labels(folder: Path, experiment: Experiment, teaching: Teaching, own: Dataset) -> None:
    """The ranked list of doubtful labels and, for classes, the out-of-fold soft labels."""
    frame = pd.DataFrame({"position": np.arange(len(own)) if own.positions is None else own.positions})
    if own.names:
        frame["name"] = own.names
    if not experiment.segments:
        classes = np.array(experiment.class_names, object)
        frame["given"] = classes[teaching.given]
        soft = pd.DataFrame(teaching.out_of_fold.astype(np.float64).round(5), columns=[f"p({c})" for c in classes])
        write_whole(folder / "soft-labels.csv", to_csv(pd.concat([frame, soft], axis=1)))
        frame["suggested"] = classes[teaching.out_of_fold.argmax(1)]
    doubt = teaching.doubt()
    frame["disputed_share" if experiment.segments else "chance_wrong"] = doubt.round(5)
    if experiment.planted.any():
        frame["planted"] = experiment.planted[: experiment.own]
    write_whole(folder / "suspect-labels.csv", to_csv(frame.iloc[np.argsort(-doubt, kind="stable")]))


def write_augmented(folder: Path, experiment: Experiment, transform: PatchesAndLabels) -> None:
    """The transform, and one pass of the user's images through it."""
    images, labels, brightness = [], [], []
    with borrowed_global_seed(experiment.config.seed):
        for chunk in experiment.chunks(np.arange(experiment.own)):
            originals = experiment.tensor(chunk)
            brightness.append(originals.mean((1, 2, 3)))
            x, targets = transform(originals, torch.as_tensor(chunk, device=experiment.device))
            images.append(as_bytes(x))
            labels.append(targets.to(transform.soft_labels.dtype).cpu().numpy())
    transform.brightness = torch.cat(brightness)
    transform.save(folder / "transform.npz")
    names = {"mask_names" if experiment.segments else "class_names": np.array(experiment.class_names)}
    save_arrays(folder / "augmented.npz", x=np.concatenate(images), soft_labels=np.concatenate(labels), **names)
