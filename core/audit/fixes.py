"""Taking a next step: training a new model, and keeping examples back to judge it on."""

from dataclasses import dataclass
from pathlib import Path

from core.audit.config import AuditConfig
from core.audit.result import NEW_MODEL
from core.audit.subject import Subject, find_parts
from core.augmentation.api import compare_augmentations
from core.augmentation.config import AugmentConfig
from core.base.errors import InputError
from core.base.progress import Progress
from core.checks.api import check_data
from core.checks.config import CheckConfig
from core.data.corrections import INDEX_FILE
from core.data.dataset import Dataset
from core.data.identity import content_hashes
from core.data.near_copies import joined, near_copy_groups
from core.data.options import Part
from core.data.sources import Source
from core.data.splits import assign_folds
from core.models.pairing import match_data, read_for
from core.ownership.split_files import is_split
from core.runs.spread import Spread


@dataclass(frozen=True)
class Fixed:
    model: Path
    source: Source
    """The data, with any corrections."""
    held_out: Dataset
    notes: list[str]


def train_anew(subject: Subject, config: AuditConfig, folder: Path, progress: Progress, spread: Spread) -> Fixed:
    if not subject.sample.is_images or subject.sample.y is None:
        raise InputError("--fix trains on labelled images. Leave it out for a table, or for images without labels.")
    source, notes = subject.source, []
    if config.fix == "retrain":
        source = _corrected(subject, config, folder, progress.part(0, 0.15, "Correcting the labels"))
        notes.append(
            f"Both models were tested on the labels in {INDEX_FILE}, which nobody has reviewed. "
            "The new model learnt from corrections made in the same way, which may favour it."
        )
    training, held_out = _divided(subject, source, config.seed)
    if len(subject.parts) == 1:
        notes.append(
            f"Both models were tested on a fifth of the images, {len(held_out):,}, which the new training left out. "
            "If the old model was trained on them, that flatters both."
        )
    settings = AugmentConfig(
        seed=config.seed,
        device=config.device,
        harden=config.eps if config.fix == "harden" else None,
        damage=config.fix == "damage",
    )
    stage = progress.part(0.15, 1, "Training the new model")
    trained = compare_augmentations(
        training, held_out, settings, stage, model=subject.model, output=folder, spread=spread
    )
    return Fixed(
        folder / NEW_MODEL,
        source,
        held_out,
        [f"The new model is {NEW_MODEL}. The training's own test says: {trained.finding}", *notes],
    )


def _corrected(subject: Subject, config: AuditConfig, folder: Path, progress: Progress) -> Path:
    if not subject.path:
        raise InputError("To retrain on corrected labels, give the data as a file or a folder.")
    if is_split(subject.source):
        raise InputError(
            "Changing the labels of a sealed split would break its seal. Correct the data, and split anew."
        )
    settings = CheckConfig(seed=config.seed, device=config.device)
    check_data(subject.path, settings, progress, data_options=subject.options, output=folder)
    return folder / INDEX_FILE


def _divided(subject: Subject, source: Source, seed: int) -> tuple[Dataset, Dataset]:
    """The data's own parts, or else four fifths and one, with copies and groups together."""
    found = find_parts(source, subject.options)

    def read(part: Part) -> Dataset:
        return match_data(subject.model, read_for(subject.model, found, subject.options, part, None))

    data = read("train")
    if len(subject.parts) > 1:
        return data, read("test")
    related = joined(near_copy_groups(data, content_hashes(data)), data.groups)
    is_held_out = assign_folds(related, 5, seed, data.y) == 0
    return data.take(~is_held_out), data.take(is_held_out)
