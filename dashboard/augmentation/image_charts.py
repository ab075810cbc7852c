"""Patches, labels and predictions of an augmentation result, as pictures."""

import colorsys
import html
from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from core.augmentation.config import ARM_TITLES, Arm
from core.augmentation.labels import one_hot
from core.augmentation.result import AugmentResult, LabelEvidence, PatchEvidence, Predictions
from dashboard.shared.charts import Exhibit, Gallery, chart, gallery, tick_labels
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, PALETTE, SEQUENTIAL

MOST_BARS, MOST_SIMILAR = 10, 30
STAGES_CAPTION = (
    "A square is dropped and the generator fills it. Cutout leaves it blank; CutMix takes it from another image."
)
MOST_IN_A_KEY = 30
_FIRST_TINTS = [ORANGE, *(colour for colour in PALETTE if colour not in (ORANGE, GREY))]
_GOLDEN_TURN = 0.381966


def tints(count: int) -> np.ndarray:
    """(count, 3) bytes, all different: the palette if it suffices, or else hues far apart at three lightnesses."""
    if count <= len(_FIRST_TINTS):
        return np.array([list(bytes.fromhex(colour[1:])) for colour in _FIRST_TINTS[:count]])
    colours = [colorsys.hls_to_rgb(k * _GOLDEN_TURN % 1, (0.5, 0.3, 0.72)[k % 3], 0.9) for k in range(count)]
    return np.rint(255 * np.array(colours)).astype(int)


def overlay(image: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """An image (C, H, W) of bytes in grey, tinted by maps (M, H, W) in [0, 1], each in its own colour."""
    opacity = 0.75 * strengths.astype(np.float32)
    return image.mean(0) / 255 * (1 - opacity.sum(0)) + np.einsum("mc,mhw->chw", tints(len(strengths)) / 255, opacity)


def with_key(pictures: Gallery, class_names: Sequence[str], seen: np.ndarray) -> Gallery:
    """With the classes in their colours below. Of very many, the key has those among the class numbers `seen`."""
    names = class_names[1:]
    entries = "".join(
        f'<span><span style="color:rgb({red},{green},{blue})">■</span> {html.escape(name)}</span>'
        for number, (name, (red, green, blue)) in enumerate(zip(names, tints(len(names)), strict=True), 1)
        if len(names) <= MOST_IN_A_KEY or number in seen
    )
    style = "display:flex;flex-wrap:wrap;gap:2px 16px;margin-top:8px;font-size:14px"
    return Gallery(f'{pictures.html}<div class="key" style="{style}">{entries}</div>')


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


def masks_figure(image: np.ndarray, labels: Mapping[str, np.ndarray], class_names: Sequence[str]) -> Gallery:
    """An image, and its labels (K, H, W) laid over it."""
    pictures = [image, *(overlay(image, values[1:]) for values in labels.values())]
    figure = gallery(pictures, ["Image", *labels], columns=len(pictures), row_height=210)
    return with_key(figure, class_names, np.unique([values.argmax(0) for values in labels.values()]))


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


def predictions_exhibit(result: AugmentResult, seen: Predictions, arm: Arm) -> Exhibit:
    names = result.class_names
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
        "Each class has its colour. The heat map, always orange, is the chance that a pixel is not background.",
        with_key(
            gallery([*true, *guessed, *heat], captions, columns=count, row_height=170),
            names,
            np.unique([seen.truth, predicted]),
        ),
    )
