"""The files that a comparison leaves for its user."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from core.augmentation.experiment import Experiment
from core.augmentation.labels import Teaching
from core.augmentation.transform import PatchesAndLabels, save_arrays
from core.base.exports import to_csv
from core.base.files import write_whole
from core.base.seeds import borrowed_global_seed
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.models.classifier import Classifier
from core.models.native import save_native
from core.models.onnx.export import export_onnx


def write_model(folder: Path, name: str, experiment: Experiment, model: Classifier) -> None:
    save_native(model, experiment.blueprint, folder / f"{name}.safetensors")
    export_onnx(model, folder / f"{name}.onnx")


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
