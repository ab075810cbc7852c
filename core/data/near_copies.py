"""Which images are one picture, though it was resized, saved again or made a little lighter. No network is needed.

Each image becomes a thumbnail of zero mean and unit length. Two are copies if their thumbnails are close, and far
closer than either is to the rest of the set. The second condition keeps apart what only looks alike, such as
handwritten ones or bottles under a fixed camera.
"""

from collections.abc import Iterator

import numpy as np

from core.data.dataset import Dataset
from core.data.identity import content_hashes
from core.data.images.levels import as_floats

_SIDE, _COLOUR_SIDE = 16, 4
_NEIGHBOUR = 12
"""An image's spacing is the distance to this nearest other, so that a few copies do not shrink it."""
# Chosen on copies planted in the tuning sets that docs/figures.md names.
_FARTHEST = 0.2
_SHARE_OF_SPACING = 0.25
_ALWAYS = 0.005
"""Thumbnails this close are copies however many there are."""
_FLAT = 0.5 / 255
"""A thumbnail that deviates less from its mean shows nothing to compare."""
_LEAF, _TREES = 1024, 3
"""Larger sets are halved at random until the pieces are this small, so many times over. Not tuned."""


def near_copy_groups(data: Dataset, hashes: np.ndarray | None = None) -> np.ndarray:
    """(N,): a number that an image shares with its exact and near copies, and so with theirs. Rows get exact ones only.

    hashes: the set's `content_hashes`, if they are at hand. The user's own `groups` play no part: see `joined`.
    """
    hashes = content_hashes(data) if hashes is None else hashes
    _, firsts, same = np.unique(hashes, return_index=True, return_inverse=True)
    if not data.is_images:
        return same
    thumbnails, contrast = _thumbnails(data.x)
    compared = np.flatnonzero(contrast[firsts] >= _FLAT)
    one, other = _close_pairs(thumbnails[firsts[compared]])
    return _components(len(firsts), compared[one], compared[other])[same]


def joined(groups: np.ndarray, others: np.ndarray | None) -> np.ndarray:
    """(N,): the smallest groups that keep together whatever either of two groupings does."""
    if others is None:
        return groups
    leaders = []
    for grouping in groups, others:
        _, firsts, same = np.unique(grouping, return_index=True, return_inverse=True)
        leaders.append(firsts[same])
    return _components(len(groups), *leaders)[leaders[0]]


def _components(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def _thumbnails(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, D) of unit length: brightness, then coarser colour. And (N,): the deviation of each before it was scaled."""
    pieces = []
    for images in np.array_split(x, min(len(x), 1 + x.size // 2**22)):
        small = shrunk(as_floats(images), _SIDE)
        grey = small.mean(1, keepdims=True)
        colour = shrunk(small - grey, _COLOUR_SIDE)
        grey -= grey.mean((2, 3), keepdims=True)
        pieces.append(np.hstack([grey.reshape(len(images), -1), colour.reshape(len(images), -1)]))
    thumbnails = np.concatenate(pieces)
    lengths = np.linalg.norm(thumbnails, axis=1)
    return thumbnails / np.maximum(lengths, 1e-12)[:, None], lengths / np.sqrt(thumbnails.shape[1])


def shrunk(images: np.ndarray, side: int) -> np.ndarray:
    """At most `side` pixels each way, under a triangle filter, which leaves little trace of earlier resizing."""

    def weights(length: int) -> np.ndarray:
        count = min(side, length)
        offsets = (np.arange(length) + 0.5) * count / length - (np.arange(count)[:, None] + 0.5)
        triangles = np.maximum(1 - np.abs(offsets), 0)
        return (triangles / triangles.sum(1, keepdims=True)).astype(np.float32)

    return weights(images.shape[2]) @ images @ weights(images.shape[3]).T


def _close_pairs(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(thumbnails)
    if count < 2:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    random = np.random.default_rng(0)
    spacing = np.full(count, np.inf)
    found = []
    for _ in range(1 if count <= _LEAF else _TREES):
        for members in _leaves(thumbnails, np.arange(count), random):
            nearest, distances = _nearest(thumbnails[members])
            if len(members) > _NEIGHBOUR:
                spacing[members] = np.minimum(spacing[members], distances.max(1))
            rows, places = np.nonzero(distances <= _FARTHEST)
            found.append((members[rows], members[nearest[rows, places]], distances[rows, places]))
    one, other, distance = map(np.concatenate, zip(*found, strict=True))
    if count <= _NEIGHBOUR:
        # Too few to have a spacing. They could all be copies, or all bottles.
        spacing[:] = max(np.linalg.norm(thumbnails[:, None] - thumbnails, axis=2).max(), _FARTHEST / 2)
    is_copy = distance <= np.maximum(_SHARE_OF_SPACING * np.minimum(spacing[one], spacing[other]), _ALWAYS)
    return one[is_copy], other[is_copy]


def _leaves(thumbnails: np.ndarray, members: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """A random projection tree (Dasgupta and Freund, 2008). A cut seldom falls between two points that nearly meet."""
    if len(members) <= _LEAF:
        yield members
        return
    first, second = thumbnails[random.choice(members, 2, replace=False)]
    for half in np.array_split(members[np.argsort(thumbnails[members] @ (first - second))], 2):
        yield from _leaves(thumbnails, half, random)


def _nearest(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, k) twice: each one's nearest others, in no order, and how far they are."""
    squares = 2 - 2 * (thumbnails @ thumbnails.T)
    np.fill_diagonal(squares, np.inf)
    wanted = min(_NEIGHBOUR, len(thumbnails) - 1)
    nearest = np.argpartition(squares, wanted - 1, axis=1)[:, :wanted]
    return nearest, np.sqrt(np.maximum(np.take_along_axis(squares, nearest, 1), 0))
