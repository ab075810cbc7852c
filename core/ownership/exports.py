"""A sealed split as the files that its owner keeps."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from core.base.exports import to_csv
from core.base.files import replacing, write_whole
from core.base.result import timed
from core.data.arrays.array_set import ArraySet
from core.data.dataset import Dataset
from core.data.load import load_table
from core.data.options import DataOptions
from core.data.sources import find, is_table
from core.ownership import wording
from core.ownership.config import SEAL_NAME, SPLIT_NAME, SplitConfig
from core.ownership.labels import class_names_of, labels_of
from core.ownership.result import SplitResult
from core.ownership.seal import Split, split_data


def save_split(source: str, options: DataOptions, config: SplitConfig, output: Path) -> SplitResult:
    """Write split.zip, and the seal on its own, which is the one file that may be shown to anybody."""
    seconds: dict[str, float] = {}
    with timed(seconds, "split"):
        split, files = split_into_files(source, options, config)
        with replacing(output / SPLIT_NAME) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        write_whole(output / SEAL_NAME, files[SEAL_NAME])
    names = class_names_of(split.private, split.public)
    private, public = (np.bincount(labels_of(data), minlength=len(names)) for data in split[:2])
    return SplitResult(
        finding=wording.split_finding(len(split.private), len(split.public), split.seal.digest()),
        notes=[*split.private.notes, *wording.split_notes(len(split.is_private), len(split.seal.units))],
        fingerprints={"private": split.private.fingerprint(), "public": split.public.fingerprint()},
        seconds=seconds,
        device="CPU",
        config=config,
        digest=split.seal.digest(),
        class_names=list(names),
        private_counts=private.tolist(),
        public_counts=public.tolist(),
    )


def split_into_files(source: str, options: DataOptions, config: SplitConfig) -> tuple[Split, dict[str, bytes]]:
    """The split, and by file name: the two sets, the seal, and for image files a list of which went where."""
    found = find(source, options)
    split = split_data(found, config, data_options=options)
    sides = {"private": split.private, "public": split.public}
    files = {SEAL_NAME: split.seal.content()}
    is_plain_array = isinstance(found, ArraySet) and not split.private.reading.columns
    if is_table(found) and not is_plain_array:
        table = load_table(found, options)
        # Between commas, 1.234 would be read back with a decimal point.
        separator = ";" if any(column.decimal == "comma" for column in split.private.reading.columns) else ","
        for side, chosen in (("private", split.is_private), ("public", ~split.is_private)):
            positions = sides[side].positions
            rows = table.rows(np.flatnonzero(chosen) if positions is None else positions)
            files[f"{side}.csv"] = to_csv(rows, separator)
        return split, files
    if split.private.names:
        listing = sorted((name, side) for side, data in sides.items() for name in data.names)
        files["sides.csv"] = to_csv(pd.DataFrame(listing, columns=["file", "side"]))
    return split, files | {f"{side}.npz": _as_npz(data) for side, data in sides.items()}


def _as_npz(data: Dataset) -> bytes:
    names = np.array(data.class_names) if data.class_names else None
    arrays = {"x": data.x, "y": data.y, "groups": data.groups, "class_names": names}
    arrays["columns"] = np.array(data.columns) if data.columns else None
    stream = io.BytesIO()
    np.savez_compressed(
        stream, allow_pickle=False, **{key: value for key, value in arrays.items() if value is not None}
    )
    return stream.getvalue()
