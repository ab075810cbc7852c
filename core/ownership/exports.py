"""A sealed split as the files that its owner keeps."""

import io

import numpy as np
import pandas as pd

from core.base.exports import to_csv
from core.data.dataset import Dataset
from core.data.load import load_data, load_table
from core.data.options import DataOptions
from core.data.sources import find, is_table
from core.ownership.config import SEAL_NAME, SplitConfig
from core.ownership.seal import Split, split_data


def split_into_files(source: str, options: DataOptions, config: SplitConfig) -> tuple[Split, dict[str, bytes]]:
    """The split, and by file name: the two sets, the seal, and for image files a list of which went where."""
    found = find(source, options)
    data = load_data(found, options)
    split = split_data(data, config)
    sides = {"private": split.is_private, "public": ~split.is_private}
    files = {SEAL_NAME: split.seal.content()}
    if is_table(found):
        rows = load_table(found, options).rows(data.positions)
        # Between commas, 1.234 would be read back with a decimal point.
        separator = ";" if any(column.decimal == "comma" for column in data.reading.columns) else ","
        return split, files | {f"{side}.csv": to_csv(rows[chosen], separator) for side, chosen in sides.items()}
    if data.names:
        listing = pd.DataFrame({"file": data.names, "side": np.where(split.is_private, "private", "public")})
        files["sides.csv"] = to_csv(listing)
    return split, files | {f"{side}.npz": _as_npz(data.take(chosen)) for side, chosen in sides.items()}


def advice(split: Split) -> str:
    return (
        f"Train on the {len(split.private):,} private examples only, and never on the {len(split.public):,} public "
        f"ones. To prove the date later, publish the seal's SHA-256 now: {split.seal.digest()}"
    )


def _as_npz(data: Dataset) -> bytes:
    names = np.array(data.class_names) if data.class_names else None
    arrays = {"x": data.x, "y": data.y, "groups": data.groups, "class_names": names}
    stream = io.BytesIO()
    np.savez_compressed(
        stream, allow_pickle=False, **{key: value for key, value in arrays.items() if value is not None}
    )
    return stream.getvalue()
