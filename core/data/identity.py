"""Which examples are the same, whatever file they come from."""

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from core.data import limits
from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.data.tables.table import Column, Table

_NAMED = 20
_BY_CHANCE = 0.1
"""Equal rows are copies if fewer than this many would be expected to equal them by chance. A round figure."""
_MOST_COPIES = 10
"""In multiples of how often the typical row appears. A row that is far commoner is a state, such as all zeros."""


def content_hashes(data: Dataset) -> np.ndarray:
    """A SHA-256 of each example's values, as hexadecimal text (N,). Pixels count as 8-bit, and rows as float32.

    Seals hold these, so they never change.
    """

    def canonical(values: np.ndarray) -> bytes:
        if data.is_images:
            return as_bytes(values).tobytes()
        return (values.astype("<f4") + 0).tobytes()  # Adding zero turns −0.0 into 0.0.

    return np.array([hashlib.sha256(canonical(values)).hexdigest() for values in data.x])


def related(items: Dataset | Table, hashes: np.ndarray | None = None) -> np.ndarray:
    """(N,): a number that an example shares with its copies and its group, and so with theirs."""
    if isinstance(items, Table):
        return _copied_rows([column.values for column in items.features] or [np.arange(len(items))])
    same = np.unique(content_hashes(items) if hashes is None else hashes, return_inverse=True)[1]
    if items.groups is None:
        return same
    from scipy.sparse import coo_array, csgraph

    group_nodes = len(same) + np.unique(items.groups, return_inverse=True)[1]
    links = coo_array((np.ones(len(same)), (same, group_nodes)), shape=(2 * len(same),) * 2)
    return csgraph.connected_components(links, directed=False)[1][same]


def copies_in(items: Dataset | Table, other: Dataset | Table, among: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(N,): whether each example is a copy of one in the other set, or of one at the positions `among`."""
    if isinstance(items, Dataset):
        assert isinstance(other, Dataset)
        return np.isin(content_hashes(items), content_hashes(other)[among])
    assert isinstance(other, Table)
    theirs = {column.name: column for column in other.features}
    pairs = [(column, theirs[column.name]) for column in items.features if column.name in theirs]
    joined = [np.concatenate([_comparable(own), _comparable(twin)[among]]) for own, twin in pairs]
    if not joined:
        return np.zeros(len(items), bool)
    numbers = _copied_rows(joined)
    return np.isin(numbers[: len(items)], numbers[len(items) :])


def copied_rows(tables: Sequence[Table]) -> np.ndarray:
    """`related`, for the rows of several tables in turn, by the columns that all of them have."""
    by_name = [{column.name: column for column in table.features} for table in tables]
    shared = [name for name in by_name[0] if all(name in columns for columns in by_name)]
    joined = [np.concatenate([_comparable(columns[name]) for columns in by_name]) for name in shared]
    return _copied_rows(joined or [np.arange(sum(map(len, tables)))])


def name_copies(items: Dataset | Table, copies: np.ndarray) -> str:
    """Such as "2 images (a.jpg, b.jpg)"."""
    positions = np.flatnonzero(copies)
    names = [items.name_of(position) for position in positions[:_NAMED]]
    more = f" and {len(positions) - _NAMED:,} more" if len(positions) > _NAMED else ""
    noun = "image" if isinstance(items, Dataset) and items.is_images else "row"
    return f"{limits.count(len(positions), noun)} ({', '.join(names)}{more})"


def _comparable(column: Column) -> np.ndarray:
    """Each table numbers its categories itself, so they are compared by a hash of their names."""
    if column.kind != "category":
        return column.values
    return np.array([*(zlib.crc32(name.encode()) for name in column.categories), np.nan])[column.values]


def _copied_rows(columns: list[np.ndarray]) -> np.ndarray:
    """Rows of a few coarse columns are often equal without being copies. Those stay apart, each a draw of its own."""
    import pandas as pd

    own = np.arange(len(columns[0]))
    # Most tables have a column that tells every row from every other.
    varied = max(columns, key=lambda values: len(np.unique(values[:1000])))
    if len(np.unique(varied)) == len(own):
        return own
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns)), copy=False), index=False)
    _, firsts, same, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if len(firsts) == len(own):
        return own
    # The logarithm of how many distinct rows would equal each one, were the columns independent.
    expected = np.full(len(firsts), np.log(len(firsts)))
    for values in columns:
        codes = pd.factorize(values[firsts], use_na_sentinel=False)[0]
        expected += np.log(np.bincount(codes)[codes] / len(firsts))
    is_copied = (expected < np.log(_BY_CHANCE)) & (counts <= _MOST_COPIES * np.median(counts))
    return np.where(is_copied[same], firsts[same], own)
