"""Patches, labels and predictions of an augmentation result, as pictures."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from core.augmentation.config import ARM_TITLES, Arm
from core.augmentation.labels import one_hot
from core.augmentation.result import AugmentResult, LabelEvidence, PatchEvidence
from dashboard.shared.charts import Exhibit, Gallery, chart, gallery, tick_labels
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, PALETTE, SEQUENTIAL

MOST_BARS, MOST_SIMILAR = 10, 30
STAGES_CAPTION = (
    "A square is dropped and the generator fills it. Cutout leaves it blank; CutMix takes it from another image."
)
_TINTS = np.array([list(bytes.fromhex(colour[1:])) for colour in (ORANGE, *(c for c in PALETTE if c != ORANGE))]) / 255
_TINT_NAMES = ("orange", "blue", "green", "red", "purple")


def overlay(image: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """An image (C, H, W) of bytes in grey, tinted by maps (M, H, W) in [0, 1], each in its own colour."""
    opacity = 0.75 * strengths.astype(np.float32)
    tints = _TINTS[np.arange(len(strengths)) % len(_TINTS)]
    return image.mean(0) / 255 * (1 - opacity.sum(0)) + np.einsum("mc,mhw->chw", tints, opacity)


def tint_key(result: AugmentResult) -> str:
    pairs = zip(_TINT_NAMES, result.class_names[1:], strict=False)
    return "Classes: " + ", ".join(f"{colour} is {name}" for colour, name in pairs) + "."


def stages_figure(stages: Mapping[str, np.ndarray]) -> Gallery:
    return gallery(list(stages.values()), list(stages), columns=len(stages), row_height=180)


def stages_exhibit(patches: PatchEvidence) -> Exhibit:
    return Exhibit(
        "From image to patched image",
        STAGES_CAPTION,
        stages_figure(patches.stages(0, patches.epochs[-1], 0.375, 0.5, 0.5)),
    )


def generator_exhibit(patches: PatchEvidence) -> Exhibit:
    epochs = list(range(1, len(patches.errors) + 1))
    flat = {"color": GREY, "dash": "dash"}
    lines = [
        go.Scatter(x=epochs, y=patches.errors, name="Generated patch", mode="lines+markers"),
        go.Scatter(x=epochs, y=[patches.fill_error] * len(epochs), name="Mean colour", mode="lines", line=flat),
    ]
    return Exhibit(
        "Has the generator learnt anything?",
        "The root mean squared distance between a patch and what it should show, on images that the generator never "
        "trained on. It must beat a patch of the image's mean colour.",
        chart(lines, "Generator epoch", "Error (0 to 1)", height=260).update_yaxes(rangemode="tozero"),
    )


def bars_figure(labels: Mapping[str, np.ndarray], class_names: Sequence[str]) -> go.Figure:
    """Up to four labels (K,) side by side, over the classes that matter to them."""
    shown = np.sort(np.argsort(-np.max(list(labels.values()), 0), kind="stable")[:MOST_BARS])
    bars = [
        go.Bar(y=100 * values[shown].astype(float), name=name, marker_color=colour, hovertemplate="%{y:.1f}%")
        for (name, values), colour in zip(labels.items(), (GREY, ORANGE, BLUE, GREEN), strict=False)
    ]
    figure = chart(bars, "Class", "Share of the label (%)", height=280).update_yaxes(range=[0, 102])
    return figure.update_xaxes(tickvals=list(range(len(shown))), ticktext=tick_labels([class_names[k] for k in shown]))


def masks_figure(image: np.ndarray, labels: Mapping[str, np.ndarray]) -> Gallery:
    """An image, and its labels (K, H, W) laid over it."""
    pictures = [image, *(overlay(image, values[1:]) for values in labels.values())]
    return gallery(pictures, ["Image", *labels], columns=len(pictures), row_height=210)


def suspects_exhibit(result: AugmentResult, labels: LabelEvidence, count: int, start: int = 0) -> Exhibit:
    rows = range(start, min(start + count, labels.suspects or 0, len(labels.given)))
    names = result.class_names
    captions = [
        f"#{labels.positions[row]}\n✗ {names[labels.given[row]]}\n→ {names[labels.teacher[row].argmax()]}"
        for row in rows
    ]
    return Exhibit(
        "Labels that look wrong",
        "Most doubtful first. ✗ is the label in the data; → is what teachers that never trained on the image see.",
        gallery([labels.images[row] for row in rows], captions, columns=min(count, 8), row_height=180),
    )


def similarity_exhibit(result: AugmentResult, similarity: np.ndarray) -> Exhibit:
    confused = 100 * similarity * (1 - np.eye(len(similarity)))
    shown = np.sort(np.argsort(-(confused + confused.T).max(1), kind="stable")[:MOST_SIMILAR])
    values = np.where(np.eye(len(shown)), np.nan, confused[np.ix_(shown, shown)])
    cells = go.Heatmap(z=values, colorscale=SEQUENTIAL, colorbar_title="%", hovertemplate="%{z:.1f}%<extra></extra>")
    ticks = {"tickvals": list(range(len(shown))), "ticktext": tick_labels([result.class_names[k] for k in shown])}
    figure = chart([cells], "Class that the teachers also see", "Given class", height=420)
    figure.update_xaxes(**ticks, showgrid=False, zeroline=False)
    return Exhibit(
        "Which classes look alike",
        "The share of the teachers' label that goes to each other class. A hard label says none of this.",
        figure.update_yaxes(**ticks, showgrid=False, zeroline=False, autorange="reversed"),
    )


def predictions_exhibit(result: AugmentResult, arm: Arm) -> Exhibit:
    seen, names = result.predictions, result.class_names
    predicted, count = seen.predicted[arm], len(seen.images)
    heat = [overlay(image, values[None] / 255) for image, values in zip(seen.images, seen.heat[arm], strict=True)]
    if not result.segments:
        captions = [names[k] for k in seen.truth] + [f"Answer: {names[k]}" for k in predicted]
        return Exhibit(
            f"Where the model looks: {ARM_TITLES[arm]}",
            "Test images with their true class, and below in orange the places that, when covered, most weaken the "
            "model's answer.",
            gallery([*seen.images, *heat], captions, columns=count, row_height=170),
        )
    true, guessed = (
        [overlay(image, mask[1:]) for image, mask in zip(seen.images, one_hot(masks, len(names)), strict=True)]
        for masks in (seen.truth, predicted)
    )
    captions = [caption for caption in ("True mask", "Predicted", "Heat map") for _ in range(count)]
    return Exhibit(
        f"Masks and heat maps: {ARM_TITLES[arm]}",
        f"{tint_key(result)} The heat map shows the chance that a pixel is not background.",
        gallery([*true, *guessed, *heat], captions, columns=count, row_height=170),
    )
