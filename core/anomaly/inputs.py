"""The data of one run: what to learn from, what to score, and which answers are known."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import Detector, Items
from core.anomaly.fitting import FEWEST_ITEMS
from core.anomaly.labels import anomaly_labels, choose_normal, labelled_otherwise
from core.anomaly.needs import needs_of
from core.anomaly.patch_features import PatchFeatures
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.files import locate
from core.base.progress import SILENT, Progress
from core.base.result import fingerprint
from core.data import limits
from core.data.dataset import Dataset
from core.data.identity import copies_in, name_copies
from core.data.sources import find, has_parts
from core.data.tables.table import Table
from core.data.together import Input, read_items
from core.models.pretrained.names import DEFAULT_ENCODER, EncoderUnavailable, is_photographs


@dataclass
class Inputs:
    items: Items
    """To be scored."""
    training: Items
    """The same as `items` if there is only one file."""
    saved: Detector | None = None
    known: np.ndarray | None = None
    """The positions in `training` that are taken as normal, if any are."""
    normal: np.ndarray | None = None
    """For one set of labelled images, (N,): which of them may be learnt from."""
    labels: np.ndarray | None = None
    """For each of `items`: 1 for an anomaly, 0 for normal, -1 for unknown."""
    features: PatchFeatures | None = None
    """For photographs that are to be learnt from."""
    lacks_encoder: bool = False
    """Whether photographs were shrunk for the pixel networks, because the encoder could not be downloaded."""
    notes: list[str] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)

    @property
    def mixed(self) -> bool:
        return self.known is None and self.saved is None and self.normal is None

    @property
    def unit(self) -> str:
        return "row" if isinstance(self.items, Table) else "image"


def read_inputs(
    data: Input, test: Input | None, detector: str | Path | None, config: AnomalyConfig, progress: Progress = SILENT
) -> Inputs:
    if detector and test is not None:
        raise InputError("A saved detector needs no training data. Give the file to score as DATA, without --test.")
    if detector:
        saved = Detector.load(locate(detector), choose_device(config.device)).with_encoder(config.encoder, progress)
        sets = _with_any_masks(lambda masks: [saved.read(data.source, data.options, config, masks)])
        inputs = Inputs(sets[0], sets[0], saved)
    else:
        inputs, sets = to_learn_from(partial(_read_with_any_masks, data, test), config, progress)
    otherwise = len(sets) == 2 and labelled_otherwise(*sets)
    normal, notes = choose_normal(sets[1:] if otherwise else sets, config.normal)
    inputs.labels = anomaly_labels(sets[-1], normal)
    inputs.notes += [*dict.fromkeys(note for items in sets for note in items.notes), *notes]
    inputs.fingerprints = {name: items.fingerprint() for name, items in zip(("data", "test"), sets, strict=False)}
    if detector:
        inputs.fingerprints["detector"] = fingerprint(np.fromfile(locate(detector), np.uint8))
    if len(sets) == 2:
        _choose_known(inputs, None if otherwise else anomaly_labels(inputs.training, normal))
        _leave_copies_unjudged(inputs)
    elif not detector and inputs.unit == "image":
        _learn_from_the_good(inputs)
    return inputs


def to_learn_from(
    read: Callable[[AnomalyConfig], list[Items]], config: AnomalyConfig, progress: Progress = SILENT
) -> tuple[Inputs, list[Items]]:
    """The sets that `read` gives, with features if they are photographs. Without a network they are read again."""
    sets = read(config)
    inputs = Inputs(sets[-1], sets[0])
    if not (config.wants_features and isinstance(sets[0], Dataset) and is_photographs(sets[0].shape)):
        return inputs, sets
    try:
        inputs.features = PatchFeatures.suited_to(sets[0], config.encoder, choose_device(config.device), progress)
    except EncoderUnavailable as error:
        if config.encoder != DEFAULT_ENCODER:
            raise
        sets = read(config.model_copy(update={"pretrained": False}))
        inputs = Inputs(sets[-1], sets[0], lacks_encoder=True, notes=[str(error)])
    return inputs, sets


def _with_any_masks(read: Callable[[bool], list[Items]]) -> list[Items]:
    """Masks only judge the detector, so faulty ones do not stop it."""
    try:
        return read(True)
    except InputError as error:
        *others, last = read(False)
        return [*others, replace(last, notes=(*last.notes, f"The masks were not used. {error}"))]


def _read_with_any_masks(data: Input, test: Input | None, config: AnomalyConfig) -> list[Items]:
    return _with_any_masks(partial(_read, data, test, config))


def _learn_from_the_good(inputs: Inputs) -> None:
    """Such as a folder with good/ and defective/. Many defects of one kind would otherwise be learnt as normal."""
    if inputs.labels is None or np.count_nonzero(inputs.labels == 0) < FEWEST_ITEMS:
        return
    inputs.normal = inputs.labels == 0
    inputs.notes.append(
        f"Only the {limits.count(int(inputs.normal.sum()), 'image')} labelled as normal were learnt from. "
        "Each image was scored by a model that had not trained on it."
    )


def _read(data: Input, test: Input | None, config: AnomalyConfig, masks: bool) -> list[Items]:
    """The data to learn from and, if it is other data, that to score."""
    needs = replace(needs_of(config), masks=masks)
    if test is None:
        data = replace(data, source=find(data.source, data.options))
        if not has_parts(data.source, data.options):
            return read_items([data], needs)
        return read_items([data, replace(data, part="test")], needs)
    training, scored = read_items([data, test], needs)
    if _same_file(data, test) and training.fingerprint() == scored.fingerprint():
        raise InputError(
            f"The normal data and the new data are both {training.name}, so it would score what it trained on. "
            "For two sheets of one workbook, name them with --sheet and --test-sheet. For one table, leave out --test."
        )
    return [training, scored]


def _same_file(first: Input, second: Input) -> bool:
    return isinstance(first.source, str | Path) and str(first.source) == str(second.source)


def _choose_known(inputs: Inputs, training_labels: np.ndarray | None) -> None:
    total = len(inputs.training)
    inputs.known = np.arange(total) if training_labels is None else np.flatnonzero(training_labels != 1)
    if not len(inputs.known):
        raise InputError(f"All of {inputs.training.name} is labelled as abnormal. Name the normal label with --normal.")
    if left_out := total - len(inputs.known):
        inputs.notes.append(f"Training left out {limits.count(left_out, inputs.unit)} labelled as abnormal.")


def _leave_copies_unjudged(inputs: Inputs) -> None:
    """Copies of training items are scored, but would flatter the measures."""
    assert inputs.known is not None
    copies = copies_in(inputs.items, inputs.training, among=inputs.known)
    if not copies.any():
        return
    note = f"Also in the training data: {name_copies(inputs.items, copies)}."
    if inputs.labels is not None:
        inputs.labels = np.where(copies, -1, inputs.labels).astype(np.int8)
        note += " They have scores, but are left out of the measures."
    inputs.notes.append(note)
