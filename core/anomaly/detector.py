"""A fitted detector: it scores new items, and is saved as one file that holds no code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector_header import METADATA_KEY, FeatureSource, Header, damaged, read_header
from core.anomaly.encoding import Encoding
from core.anomaly.faults import NO_RULES, CellRules
from core.anomaly.needs import needs_of
from core.anomaly.networks import MemAAE, build_network
from core.anomaly.patch_features import PatchFeatures
from core.anomaly.scoring import Inspection, inspect
from core.anomaly.thresholds import fault_score, threshold_for
from core.base.errors import InputError
from core.base.files import write_whole
from core.base.formats import opening_stored
from core.base.progress import SILENT, Progress
from core.base.seeds import borrowed_global_seed
from core.data.dataset import Dataset
from core.data.options import DataOptions
from core.data.reading import Reading
from core.data.sources import Source, find, is_table
from core.data.tables.table import Table
from core.data.together import Input, read_items

Items: TypeAlias = Table | Dataset
"""A table's rows, or images."""

_READ_AT_ONCE = 2**21


@dataclass(frozen=True)
class Detector:
    network: MemAAE
    encoding: Encoding | None
    """None for images."""
    reading: Reading
    usual: dict[str, Tensor]
    """The errors of training data, which scores are measured against."""
    curves: dict[str, list[float]]
    """The losses during training."""
    false_alarm_rate: float
    normal_scores: np.ndarray
    """Of normal items that it did not train on. Thresholds come from these."""
    rules: CellRules = NO_RULES
    chosen_threshold: float | None = None
    """One that the user set, in place of that for the false-alarm rate."""
    feature_source: FeatureSource | None = None
    """For photographs."""
    features: PatchFeatures | None = None
    """The same, ready to compute. A loaded detector needs `with_encoder` before it scores."""

    @property
    def threshold(self) -> float:
        if self.chosen_threshold is None:
            return threshold_for(self.normal_scores, self.false_alarm_rate)
        return self.chosen_threshold

    @property
    def fault_score(self) -> float:
        """What each faulty cell adds to its row's score."""
        return fault_score(self.normal_scores, self.false_alarm_rate)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def with_encoder(self, name: str, progress: Progress = SILENT) -> "Detector":
        if self.feature_source is None:
            return self
        return replace(self, features=PatchFeatures.reopened(self.feature_source, name, self.device, progress))

    def read(self, source: Source, options: DataOptions, config: AnomalyConfig, masks: bool = False) -> Items:
        """Read new data, or its test part, as the training data was read."""
        found = find(source, options)
        if is_table(found) != (self.encoding is not None):
            trained, given = ("a table", "images") if self.encoding else ("images", "a table")
            raise InputError(f"A detector that was trained on {trained} cannot score {given}.")
        return read_items([Input(found, options, "test")], replace(needs_of(config), masks=masks), self.reading)[0]

    def score(self, items: Items, rows: np.ndarray | None = None, progress: Progress = SILENT) -> np.ndarray:
        """(len(rows),) float32. Higher is more abnormal."""
        rows = np.arange(len(items)) if rows is None else rows
        return self.errors(items, rows, progress) + self.faults(items, rows).astype(np.float32) * self.fault_score

    def faults(self, items: Items, rows: np.ndarray) -> np.ndarray:
        """(len(rows),): how many faulty cells each item has."""
        columns = self.encoding.columns_in(items) if self.encoding and isinstance(items, Table) else []
        return self.rules.count(columns, rows)

    def errors(self, items: Items, rows: np.ndarray, progress: Progress = SILENT) -> np.ndarray:
        """(len(rows),) float32: the scores before faulty cells are counted."""
        scores, done = torch.empty(len(rows), device=self.device), 0
        for found in self.inspect(items, rows):
            scores[done : done + len(found.scores)] = found.scores
            done += len(found.scores)
            progress(done / len(rows))
        return scores.cpu().numpy()

    @torch.no_grad()
    def inspect(self, items: Items, rows: np.ndarray) -> Iterator[Inspection]:
        """Batches that are small enough to stay in the processor's cache. Photographs come one at a time."""
        if self.feature_source:
            assert self.features and isinstance(items, Dataset)
            for grid in self.features.grids(items, rows):
                yield inspect(self.network, torch.tensor(grid, device=self.device), self.usual)
            return
        hyper = self.network.hyper
        size = math.prod(hyper.shape)
        work = max(hyper.slots, size) * self.network.members if self.encoding else size * 4
        batch = max(1, (2**25 if self.device.type == "cuda" else 2**19) // work)
        block = batch * max(1, _READ_AT_ONCE // (batch * size))
        for start in range(0, len(rows), block):
            x = inputs_of(items, rows[start : start + block], self.encoding).to(self.device)
            for part in x.split(batch):
                yield inspect(self.network, part, self.usual)

    def save(self, path: Path) -> None:
        needed = {coding.name: coding.categories for coding in self.encoding.codings} if self.encoding else {}
        header = Header(
            reading=self.reading.for_sharing(needed),
            recipe=self.network.hyper,
            encoding=self.encoding,
            false_alarm_rate=self.false_alarm_rate,
            curves=self.curves,
            rules=self.rules,
            chosen_threshold=self.chosen_threshold,
            features=self.feature_source,
        )
        parts = self.network.state_dict() | {f"usual.{name}": value for name, value in self.usual.items()}
        tensors = {key: value.cpu().contiguous() for key, value in parts.items()}
        tensors["normal_scores"] = torch.tensor(self.normal_scores)
        write_whole(path, safetensors.torch.save(tensors, {METADATA_KEY: header.model_dump_json()}))

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "Detector":
        header = read_header(path)
        with opening_stored(damaged(path)):
            return cls._assemble(header, safetensors.torch.load_file(path), device)

    @classmethod
    def _assemble(cls, header: Header, tensors: dict[str, Tensor], device: torch.device) -> "Detector":
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("a weight is not finite")
        if header.recipe.patches != (header.features is not None):
            raise ValueError("the network does not suit the features")
        # Copies, because loaded tensors are views of a file that may be replaced.
        names = [key for key in tensors if key.startswith("usual.")]
        usual = {key.removeprefix("usual."): tensors.pop(key).to(device, copy=True) for key in names}
        normal_scores = tensors.pop("normal_scores").numpy().copy()
        with borrowed_global_seed(0):
            network = build_network(header.recipe)
        network.load_state_dict(tensors)
        network.to(device).eval()
        return cls(
            network,
            header.encoding,
            header.reading,
            usual,
            header.curves,
            header.false_alarm_rate,
            normal_scores,
            header.rules,
            header.chosen_threshold,
            header.features,
        )


def inputs_of(items: Items, rows: np.ndarray, encoding: Encoding | None) -> Tensor:
    if isinstance(items, Dataset):
        return torch.from_numpy(items.x[rows])
    assert encoding
    return torch.from_numpy(encoding.encode(items, rows))
