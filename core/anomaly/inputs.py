"""The data of one run: what to learn from, what to score, and which answers are known."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import Detector, Items, read_alike, read_training
from core.anomaly.labels import anomaly_labels, choose_normal, labelled_otherwise
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.files import locate
from core.base.result import fingerprint
from core.data import limits
from core.data.load import Source, has_parts
from core.data.options import DataOptions
from core.data.tables.table import Table


@dataclass
class Inputs:
    items: Items
    """To be scored."""
    training: Items
    """The same as `items` if there is only one file."""
    saved: Detector | None = None
    known: np.ndarray | None = None
    """The positions in `training` that are taken as normal, if any are."""
    labels: np.ndarray | None = None
    """For each of `items`: 1 for an anomaly, 0 for normal, -1 for unknown."""
    notes: list[str] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)

    @property
    def mixed(self) -> bool:
        return self.known is None and self.saved is None

    @property
    def unit(self) -> str:
        return "row" if isinstance(self.items, Table) else "image"


def read_inputs(
    data: Source, test: "Source | None", detector: str | Path | None, options: DataOptions, config: AnomalyConfig
) -> Inputs:
    if detector and test is not None:
        raise InputError("A saved detector needs no training data. Give the file to score as DATA, without --test.")
    saved = Detector.load(locate(detector), choose_device(config.device)) if detector else None
    if saved:
        sets = [saved.read(data, options, "test")]
    elif test is None and not has_parts(data, options):
        sets = [read_training(data, options)]
    else:
        sets = _read_pair(data, data if test is None else test, options)
    otherwise = len(sets) == 2 and labelled_otherwise(*sets)
    normal, notes = choose_normal(sets[1:] if otherwise else sets, config.normal)
    inputs = Inputs(sets[-1], sets[0], saved, labels=anomaly_labels(sets[-1], normal))
    inputs.notes = list(dict.fromkeys(note for items in sets for note in items.notes)) + notes
    inputs.fingerprints = {name: items.fingerprint() for name, items in zip(("data", "test"), sets, strict=False)}
    if detector:
        inputs.fingerprints["detector"] = fingerprint(np.fromfile(locate(detector), np.uint8))
    if len(sets) == 2:
        labels = None if otherwise else anomaly_labels(inputs.training, normal)
        inputs.known = np.arange(len(inputs.training)) if labels is None else np.flatnonzero(labels != 1)
        if not len(inputs.known):
            raise InputError(
                f"All of {inputs.training.name} is labelled as abnormal. Name the normal label with --normal."
            )
        if left_out := len(inputs.training) - len(inputs.known):
            inputs.notes.append(f"Training left out {limits.count(left_out, inputs.unit)} labelled as abnormal.")
    return inputs


def _read_pair(data: Source, test: Source, options: DataOptions) -> list[Items]:
    absent = None
    try:
        training = read_training(data, options, "train")
    except InputError as error:
        # A file of normal rows has no need of a label column, so long as the other file has it.
        if options.label is None:
            raise
        training, absent = read_training(data, options.model_copy(update={"label": None}), "train"), error
    items = read_alike(test, options, "test", training.kinds if isinstance(training, Table) else training.shape)
    if absent and not (
        isinstance(items, Table) and items.label and items.label.name.lower() == str(options.label).lower()
    ):
        raise absent
    return [training, items]
