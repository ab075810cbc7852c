"""What a comparison of recipes found, with all that its page shows."""

from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field

from core.augmentation.config import ARM_TITLES, Arm, AugmentConfig
from core.augmentation.labels import fuse, one_hot
from core.base.records import Array, Record
from core.base.result import Result
from core.data.reading import UNSETTLED, Reading
from core.training.label_noise import soften

Measure = Literal["top1_error", "top5_error", "hard_auroc", "miou", "region_iou", "regions_found"]
"""Only older stored runs hold `hard_auroc`. It is biased, so it has no title and no table shows it."""
MEASURE_TITLES: dict[Measure, str] = {
    "top1_error": "Top-1 error (%)",
    "top5_error": "Top-5 error (%)",
    "miou": "mIoU (%)",
    "region_iou": "Overlap of regions (%)",
    "regions_found": "Regions found (%)",
}
Condition = Literal["clean", "attacked", "damaged"]


def spell_budget(eps: float) -> str:
    levels = 255 * eps
    return f"{levels:.0f}/255" if abs(levels - round(levels)) < 1e-6 else f"{eps:g}"


class Score(Record):
    """A measure in percent, a value a repeat."""

    values: list[float]
    interval: float | None
    """Half the width of the mean's 95% interval. One repeat gives none."""

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    def __str__(self) -> str:
        return f"{self.mean:.1f}" if self.interval is None else f"{self.mean:.1f} ± {self.interval:.1f}"


class ArmResult(Record):
    scores: dict[Measure, Score]
    losses: list[float]
    """By epoch, averaged over the repeats."""
    seconds: dict[str, float]
    """What one repeat costs: the student, and the encoder, the teachers and the generator if the arm needs them."""


class Exported(Record):
    """The very model that is written to the run's files."""

    arm: Arm | None
    """None for a model that was only hardened, or that is handed back because training made it worse."""
    scores: dict[Measure, float]
    temperature: float | None = None
    """What its logits were divided by."""
    confidence: float | None = None
    """The mean probability of its answers on the test images after that, in percent."""


class Change(Record):
    """Accuracy in percent, on the same test images."""

    before: float
    after: float
    margin: float
    """Half the width of the difference's 95% interval."""
    images: int

    @property
    def is_clear(self) -> bool:
        return abs(self.after - self.before) > self.margin


class PatchEvidence(Record):
    """The generator's drawings for a few held-out images, over a grid of masks and epochs."""

    images: Array
    """(S, C, H, W) bytes."""
    epochs: list[int]
    sizes: list[float]
    centres: list[float]
    """Sizes and centres are shares of the image's side."""
    drawings: Array
    """(epoch, size, row, column, S, C, h, w) bytes."""
    errors: list[float]
    fill_error: float

    def stages(self, sample: int, epoch: int, size: float, down: float, across: float) -> dict[str, np.ndarray]:
        """Pictures (C, H, W) of one image at each step of the recipe, and under Cutout and CutMix."""
        image = self.images[sample]
        place = (self.epochs.index(epoch), self.sizes.index(size), self.centres.index(down), self.centres.index(across))
        side = max(1, round(size * min(image.shape[1:])))
        planes = [Image.fromarray(plane) for plane in self.drawings[(*place, sample)]]
        patch = np.stack([np.asarray(plane.resize((side, side), Image.Resampling.BILINEAR)) for plane in planes])
        top, left = (int(at * length) - side // 2 for at, length in zip((down, across), image.shape[1:], strict=True))
        box = np.s_[:, max(top, 0) : top + side, max(left, 0) : left + side]
        height, width = image[box].shape[1:]

        def filled(fill: np.ndarray | int) -> np.ndarray:
            copy = image.copy()
            copy[box] = fill
            return copy

        return {
            "Original": image,
            "Masked": filled(0),
            "Generated patch": patch,
            "Result": filled(patch[:, max(-top, 0) :, max(-left, 0) :][:, :height, :width]),
            "Cutout": filled(self.images.mean((0, 2, 3))[:, None, None]),
            "CutMix": filled(self.images[sample - 1][box]),
        }


class LabelEvidence(Record):
    """What the teachers said. Rows are the user's images, most doubted first, as many as are worth storing."""

    positions: Array
    names: list[str]
    images: Array
    given: Array
    teacher: Array
    improved: Array
    """(R, K) or (R, K, H, W): the out-of-fold label, and the one that the improved recipe trains on."""
    doubt: Array
    """The chance that the label is wrong; for a mask, the share of its pixels that the teachers dispute."""
    planted: Array
    checked: int
    suspects: int | None = None
    """How many of all `checked` labels are more likely wrong than right. Not for masks."""
    similarity: Array | None = None
    planted_auroc: float | None = None
    planted_found: int = 0
    planted_total: int = 0
    corrected: Array | None = None
    guide: Array | None = None
    guide_weight: float = 0.0
    """`improved` is these two mixed, with the guide softened. Runs before format 3 lack them."""

    def improved_at(self, row: int, temperature: float) -> np.ndarray | None:
        if self.corrected is None or self.guide is None:
            return None
        return fuse(self.corrected[row : row + 1], soften(self.guide[row : row + 1], temperature), self.guide_weight)[0]

    def mixed(self, row: int, weight: float, temperature: float) -> dict[str, np.ndarray]:
        """One image's labels, each (K,) or (K, H, W)."""
        given = one_hot(self.given[row : row + 1], self.teacher.shape[1])
        teacher = soften(self.teacher[row : row + 1], temperature)
        return {"Given": given[0], "Teacher": teacher[0], "Fused": fuse(given, teacher, weight)[0]}


class Predictions(Record):
    """What each arm's first student makes of a few test images."""

    images: Array
    truth: Array
    predicted: dict[Arm, Array]
    """Classes (S,) or masks (S, H, W), as `truth` is."""
    heat: dict[Arm, Array]
    """(S, H, W) bytes: where covering the image hurts most, or the chance that a pixel is not background."""


class AugmentResult(Result):
    config: AugmentConfig
    reading: Reading = UNSETTLED
    class_names: list[str]
    measure: Literal["top1_error", "miou"]
    arms: dict[Arm, ArmResult]
    sweep: dict[float, Score]
    leader: Arm | None
    """The arm with the best mean, `cutmix-long` aside. A run that only hardens a model has no arms."""
    winner: Arm | None
    """The leader, if it is ahead of all of those beyond noise."""
    noise: Array | None
    """(A, A), in the order of `arms`: the gap between two arms that chance alone reaches one time in twenty."""
    patches: PatchEvidence | None
    labels: LabelEvidence | None
    predictions: Predictions | None
    network: str = ""
    """Whose model was trained, in words. Runs before format 3 lack this and the next two, and took equal steps."""
    exported: Exported | None = None
    before_after: dict[Condition, Change] = Field(default_factory=dict)

    @property
    def segments(self) -> bool:
        return self.measure == "miou"

    def score(self, arm: Arm) -> Score:
        return self.arms[arm].scores[self.measure]

    def summary(self) -> dict[str, Any]:
        arms = {
            arm: {measure: score.values for measure, score in found.scores.items()} | {"seconds": found.seconds}
            for arm, found in self.arms.items()
        }
        counts = {"checked", "suspects", "planted_auroc", "planted_found", "planted_total"}
        return super().summary() | {
            "network": self.network,
            "exported": self.exported and self.exported.model_dump(),
            "before_after": {name: change.model_dump() for name, change in self.before_after.items()},
            "arms": arms,
            "leader": self.leader,
            "winner": self.winner,
            "sweep": [{"mask_size": size, self.measure: score.values} for size, score in self.sweep.items()],
            "labels": self.labels and self.labels.model_dump(include=counts),
            "patches": self.patches and self.patches.model_dump(include={"errors", "fill_error"}),
        }

    def condition_title(self, condition: Condition) -> str:
        if condition == "attacked":
            return f"Attacked at {spell_budget(self.config.harden or 0)}"
        return "Clean images" if condition == "clean" else "Everyday damage"

    def details(self) -> list[dict[str, Any]]:
        return self.change_rows() if self.before_after and len(self.arms) < 2 else self.arm_rows()

    def change_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "Accuracy (%)": self.condition_title(condition),
                "Before": f"{change.before:.1f}",
                "After": f"{change.after:.1f}",
                "Change": f"{change.after - change.before:+.1f} ± {change.margin:.1f}",
                "Test images": change.images,
            }
            for condition, change in self.before_after.items()
        ]

    def arm_rows(self) -> list[dict[str, Any]]:
        return [
            {"Recipe": ARM_TITLES[arm]}
            | {
                title: str(found.scores[measure])
                for measure, title in MEASURE_TITLES.items()
                if measure in found.scores
            }
            | {"Seconds a repeat": round(sum(found.seconds.values()), 1)}
            for arm, found in self.arms.items()
        ]
