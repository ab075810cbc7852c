"""From a model's scores to the evidence that a result keeps."""

from collections.abc import Callable

import numpy as np

from core.data.dataset import Dataset
from core.data.images.levels import as_bytes
from core.ownership.pool import Pool, shrink
from core.ownership.result import Evidence, Examples
from core.ownership.statistics import Comparison

TELLING = 8
CURVE_POINTS = 9


def gather_evidence(
    pool: Pool,
    asked: np.ndarray,
    scores: np.ndarray,
    test: Callable[[int], Comparison],
    cells: np.ndarray,
    columns: list[str],
    *,
    queries: int,
    labels_only: bool,
) -> Evidence:
    """`asked` (n,) are positions in the pool, `test(k)` tests the first k, and `cells` (n, C) feed the heat map."""
    is_private = pool.is_private[asked]
    sizes = np.unique(np.geomspace(min(20, len(asked)), len(asked), CURVE_POINTS).round().astype(int))
    curve = [test(size) for size in sizes]
    p_value, effect, half_width, effect_size = curve[-1]
    return Evidence(
        p_value=p_value,
        raw_p_value=p_value,
        effect=effect,
        interval=(effect - half_width, effect + half_width),
        effect_size=effect_size,
        queries=queries,
        labels_only=labels_only,
        scores=scores.astype(np.float32),
        is_private=is_private,
        curve_sizes=sizes,
        curve_p_values=np.array([point.p_value for point in curve]),
        grid=_class_means(pool, asked, cells, is_private) - _class_means(pool, asked, cells, ~is_private),
        grid_columns=columns,
        telling=_telling(pool, asked[is_private], scores[is_private]),
    )


def _class_means(pool: Pool, asked: np.ndarray, cells: np.ndarray, side: np.ndarray) -> np.ndarray:
    """(K, C): the mean of each column's known cells over one side's examples of each class."""
    known = ~np.isnan(cells) & side[:, None]
    totals, counts = np.zeros((2, len(pool.class_names), cells.shape[1]), np.float32)
    np.add.at(totals, pool.labels[asked], np.where(known, cells, 0))
    np.add.at(counts, pool.labels[asked], known)
    return totals / np.where(counts, counts, np.nan)


def _telling(pool: Pool, private: np.ndarray, scores: np.ndarray) -> Examples:
    best = np.argsort(-scores, kind="stable")[:TELLING]
    chosen = private[best]
    values = shrink(Dataset(pool.data.x[chosen]).tensor(), 64).numpy()
    return Examples(
        values=as_bytes(values) if pool.data.is_images else values,
        labels=pool.labels[chosen],
        positions=pool.positions[chosen],
        scores=scores[best].astype(np.float32),
    )
