"""From how plainly the owner's model shows its private data, to how plainly each kind of copy of it would.

A copy's z is close to a fixed share of its victim's. The shares are round figures from theft labs on the tuning sets
that docs/figures.md names.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from core.data.dataset import Dataset
from core.models.pretrained.names import is_photographs
from core.ownership.config import LIKELY, THIEFS_SHARE
from core.ownership.result import Prospect
from core.ownership.thefts import THEFTS

_SHARES = {
    # Of rows, thumbnails and photographs, for a thief with as many examples as the private set has.
    "extracted-probabilities": (0.45, 0.3, 0.18),
    "extracted-labels": (0.25, 0.22, 0.16),
    "fine-tuned": (0.85, 0.8, 0.8),
    "data-free": (0.8, 0.4, 0.0),
    "distilled": (0.9, 0.95, 0.9),
    "retrained": (0.85, 1.0, 0.8),
}
_EXTRACTIONS = ("extracted-probabilities", "extracted-labels")
"""Their shares grow with the square root of the thief's examples, up to _MOST_EXTRACTED."""
_MOST_EXTRACTED = 0.85
_LABELS_ONLY = 0.85
"""A copy's labels keep less of its victim's z than its probabilities do, by this factor."""
_DOUBT = np.exp(0.25 * special.ndtri((np.arange(15) + 0.5) / 15))
"""Equally likely factors by which a share may be off: they varied by about a quarter between labs."""
_GROWTH_POWER = 0.4
"""z would grow with the square root of the examples, but a model with more of them leans less on each. Not measured."""
_GROWTHS = np.geomspace(1, 10, 100)
"""Beyond ten times the present examples, nothing can be said."""


class Setting(NamedTuple):
    private: int
    public: int
    kind: int
    """0 for rows, 1 for thumbnails and 2 for photographs."""
    thief_examples: int | None
    labels_only: bool

    @classmethod
    def of(cls, private: Dataset, public: Dataset, thief_examples: int | None, labels_only: bool) -> Self:
        kind = private.is_images + is_photographs(private.shape)
        return cls(len(private), len(public), kind, thief_examples, labels_only)


def prospects(strength: float, setting: Setting, alpha: float) -> list[Prospect]:
    """`strength` is the victim's z. A copy whose z is expected to be m is caught with the chance Φ(m − z_alpha)."""
    found = []
    for name, theft in THEFTS.items():
        expected = max(strength, 0) * _share(name, setting) * _GROWTHS**_GROWTH_POWER
        chances = special.ndtr(expected[:, None] * _DOUBT + special.ndtri(alpha)).mean(1)
        more = (_GROWTHS[chances >= LIKELY] - 1) * (setting.private + setting.public)
        needed = int(float(f"{more[0]:.2g}")) if len(more) else None
        found.append(Prospect(name=name, description=theft.description, chance=chances[0], examples_needed=needed))
    return found


def _share(name: str, setting: Setting) -> np.ndarray:
    """For each of _GROWTHS. A thief with a given number of examples learns less of each of more private ones."""
    share = np.full(len(_GROWTHS), _SHARES[name][setting.kind])
    if name in _EXTRACTIONS:
        each = setting.thief_examples / (setting.private * _GROWTHS) if setting.thief_examples else THIEFS_SHARE
        share = np.minimum(share * np.sqrt(each), _MOST_EXTRACTED)
    return share * (_LABELS_ONLY if setting.labels_only else 1)
