"""Images and tables, each examined in its own way, to one kind of evidence."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from core.base.progress import Progress
from core.checks import off_topic, quality
from core.checks.config import CheckConfig
from core.checks.copies import intended_copies
from core.checks.examples import Examples
from core.checks.features import Features, closer_features, image_features
from core.checks.labels import FEWEST_A_CLASS, Doubts, doubt_labels
from core.checks.result import Junk, Problem
from core.data.identity import content_hashes, copied_rows
from core.data.near_copies import joined, near_copy_groups
from core.training.heads import out_of_fold


@dataclass(frozen=True)
class Evidence:
    kind: Literal["pretrained", "plain", "columns"]
    doubts: Doubts
    copies: np.ndarray
    """(N,): a number from 0 up, which an example shares with its copies."""
    flaws: list[np.ndarray] = field(default_factory=list)
    """What speaks against keeping an image in place of its copies."""
    junk: dict[Junk, np.ndarray] = field(default_factory=dict)
    skipped: dict[Problem, str] = field(default_factory=dict)
    features: Features | None = None


def examine_images(examples: Examples, config: CheckConfig, progress: Progress) -> Evidence:
    images, labels, own = examples.images, examples.labels, np.arange(len(examples))
    assert images is not None and images.groups is not None
    progress(0, "Looking for copies and poor images")
    with ThreadPoolExecutor(1) as pool:
        measuring = pool.submit(quality.measure, images.x)
        hashes = content_hashes(images)
        near = near_copy_groups(images, hashes)
        measures = measuring.result()
    blank, dark, blurred = quality.poor_images(measures, labels)
    area = np.ones(len(own)) if examples.sizes is None else examples.sizes.prod(1)
    unreadable = area == 0
    exact = np.unique(hashes, return_inverse=True)[1]
    copies = np.where(intended_copies(near, images.groups, examples.parts, labels), len(own) + exact, near)
    copies = np.unique(np.where(blank, 2 * len(own) + own, copies), return_inverse=True)[1]

    features = image_features(images.x, hashes, config, progress.part(0.05, 0.75))

    def look_closer(chosen: np.ndarray) -> np.ndarray:
        return closer_features(images.x[chosen], hashes[chosen], config, progress.part(0.75, 0.92))

    strange, why_not = _strange_images(features, labels, near, ~(blank | dark | blurred), config.seed, look_closer)
    progress(0.92, "Judging the labels")
    groups = joined(near, images.groups)

    def heads(chosen: np.ndarray, given: np.ndarray, classes: int) -> np.ndarray:
        together = _left_out_together(groups[chosen], near[chosen], given)
        return out_of_fold(features.values[chosen], given, classes, together, config.seed)

    return Evidence(
        "plain" if features.side is None else "pretrained",
        doubt_labels(labels, copies, heads, pretrained=features.side is not None),
        copies,
        [-area, -measures.sharpness],
        {
            "unreadable": unreadable,
            "blank": blank & ~unreadable,
            "dark": dark & ~unreadable,
            "blurred": blurred,
            "off-topic": strange,
        },
        {"off-topic": why_not} if why_not else {},
        features,
    )


def examine_tables(examples: Examples, config: CheckConfig, progress: Progress) -> Evidence:
    from core.checks.table_heads import out_of_fold_rows, table_features

    copies = np.unique(copied_rows(examples.tables), return_inverse=True)[1]
    x = table_features(examples.tables)
    if not x.size:
        return Evidence("columns", Doubts.none(len(x), "no column of numbers, categories or dates varies"), copies)

    def heads(chosen: np.ndarray, given: np.ndarray, classes: int) -> np.ndarray:
        stage = progress.part(0, 1, "Judging the labels")
        return out_of_fold_rows(x[chosen], given, classes, copies[chosen], config.seed, stage)

    return Evidence("columns", doubt_labels(examples.labels, copies, heads), copies)


def _left_out_together(groups: np.ndarray, copies: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The user's groups, unless a class has so few that nothing would be left of it."""
    groups_a_class = np.bincount(np.unique(np.stack([labels, groups]), axis=1)[0])
    return groups if groups_a_class.min() >= FEWEST_A_CLASS else copies


def _strange_images(
    features: Features,
    labels: np.ndarray,
    copies: np.ndarray,
    sound: np.ndarray,
    seed: int,
    look_closer: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, str]:
    """(N,), and why that could not be told. One image stands for its copies, which would otherwise vouch for it."""
    nothing = np.zeros(len(labels), bool)
    if features.side is None:
        return nothing, "it takes pretrained features"
    distinct = np.flatnonzero(sound)[np.unique(copies[sound], return_index=True)[1]]
    if len(distinct) < off_topic.FEWEST:
        return nothing, f"it takes {off_topic.FEWEST} different images"
    found = off_topic.off_topic(
        features.values[distinct], labels[distinct], seed, lambda chosen: look_closer(distinct[chosen])
    )
    if found is None:
        return nothing, "the images have no topic in common"
    return sound & np.isin(copies, copies[distinct[found]]), ""
