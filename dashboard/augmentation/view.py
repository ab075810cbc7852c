"""An augmentation result: the comparison, then its patches, labels and predictions."""

import streamlit as st

from core.augmentation.config import ARM_TITLES
from core.augmentation.result import MEASURE_TITLES, AugmentResult, LabelEvidence, Measure, PatchEvidence, Predictions
from core.runs.run import Run
from dashboard.augmentation import charts
from dashboard.augmentation import image_charts as images
from dashboard.shared.charts import gallery
from dashboard.shared.glossary import explained
from dashboard.shared.widgets.figures import exhibit, plot, tabs
from dashboard.shared.widgets.text import plain

_A_PAGE = 16
_MEANINGS: dict[Measure, str] = {
    "top1_error": "The share of test images whose class is not the model's first choice.",
    "top5_error": "The share whose class is not among its first five choices.",
    "miou": "Mean intersection over union: the overlap of predicted and true regions, averaged over the classes "
    "and the background. A model that finds nothing scores about 50 with one class.",
    "region_iou": "The same without the background: a model that finds nothing scores 0.",
    "regions_found": "The share of true regions that a predicted region touches.",
}


def show(result: AugmentResult, run: Run) -> None:
    contents = {}
    if result.before_after:
        contents["Before and after"] = lambda: _before_and_after(result)
    if result.arms:
        contents["Comparison"] = lambda: _comparison(result)
    if patches := result.patches:
        contents["Patches"] = lambda: _patches(patches, run.id)
    if labels := result.labels:
        contents["Soft labels"] = lambda: _labels(result, labels, run.id)
        if not result.segments:
            contents["Wrong labels"] = lambda: _suspects(result, labels, run.id)
    if seen := result.predictions:
        title = "Masks and heat maps" if result.segments else "Heat maps"
        contents[title] = lambda: _predictions(result, seen, run.id)
    tabs(f"tabs.{run.id}", contents)


def mixing_sliders(key: str, weight: float = 0.3, temperature: float = 1.0) -> tuple[float, float]:
    left, right = st.columns(2, gap="medium")
    return (
        left.slider(
            "Teacher's weight",
            min_value=0.0,
            max_value=1.0,
            value=weight,
            step=0.05,
            key=f"weight.{key}",
            persist_state="session",
            help=explained("Teacher's weight"),
        ),
        right.slider(
            "Temperature",
            min_value=0.25,
            max_value=8.0,
            value=min(max(temperature, 0.25), 8.0),
            step=0.25,
            key=f"heat.{key}",
            persist_state="session",
            help=explained("Temperature"),
        ),
    )


def _before_and_after(result: AugmentResult) -> None:
    exhibit(charts.change_exhibit(result))
    change = st.column_config.Column(help="In points, with a 95% interval.")
    st.dataframe(result.change_rows(), hide_index=True, column_config={"Change": change})


def _comparison(result: AugmentResult) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(charts.scores_exhibit(result))
    with right:
        exhibit(charts.costs_exhibit(result))
    columns = {MEASURE_TITLES[measure]: st.column_config.Column(help=meaning) for measure, meaning in _MEANINGS.items()}
    st.dataframe(result.arm_rows(), hide_index=True, column_config=columns)
    curves = [charts.losses_exhibit(result)]
    if result.sweep:
        curves.append(charts.sweep_exhibit(result))
    for column, curve in zip(st.columns(len(curves), gap="medium"), curves, strict=True):
        with column:
            exhibit(curve)
    if not result.exported:
        st.caption("The student to download is the first repeat of the recipe with the best score.")


def _patches(patches: PatchEvidence, key: str) -> None:
    _patch_gallery(patches, key)
    exhibit(images.generator_exhibit(patches))


@st.fragment
def _patch_gallery(patches: PatchEvidence, key: str) -> None:
    percent = "{:.0%}".format
    columns = st.columns(5, gap="medium")
    sample = columns[0].number_input("Image", 1, len(patches.images), key=f"image.{key}", persist_state="session") - 1
    size = columns[1].select_slider(
        "Mask size", patches.sizes, 0.375, percent, f"size.{key}", "A share of the side.", persist_state="session"
    )
    across = columns[2].select_slider("Across", patches.centres, 0.5, percent, f"across.{key}", persist_state="session")
    down = columns[3].select_slider("Down", patches.centres, 0.5, percent, f"down.{key}", persist_state="session")
    hint = "How long the generator had trained. At 0 it has learnt nothing."
    epoch = columns[4].select_slider(
        "Generator epoch", patches.epochs, patches.epochs[-1], key=f"at.{key}", persist_state="session", help=hint
    )
    plot(images.stages_figure(patches.stages(sample, epoch, size, down, across)), "stages")
    st.caption(images.STAGES_CAPTION)


@st.fragment
def _labels(result: AugmentResult, labels: LabelEvidence, key: str) -> None:
    left, right = st.columns([1, 3], gap="medium")
    hint = f"1 is the image whose label the teachers doubt most, and {len(labels.given):,} the last one kept."
    row = (
        left.number_input("Image, by doubt", 1, len(labels.given), key=f"row.{key}", persist_state="session", help=hint)
        - 1
    )
    with right:
        weight, temperature = mixing_sliders(key, result.config.teacher_weight, result.config.temperature)
    mixed = labels.mixed(row, weight, temperature)
    if "best" in result.arms:
        improved = labels.improved_at(row, temperature)
        mixed |= {"Improved, as trained": labels.improved[row]} if improved is None else {"Improved recipe": improved}
    name = labels.names[row] if labels.names else f"Image #{labels.positions[row]}"
    if result.segments:
        plot(images.masks_figure(labels.images[row], mixed, result.class_names), "mixed")
        st.caption(plain(f"{name}. Every pixel has a soft label."))
        return
    left, right = st.columns([1, 3], gap="medium", vertical_alignment="center")
    given = labels.given[row]
    with left:
        plot(
            gallery([labels.images[row]], [f"Given: {result.class_names[given]}"], columns=1, row_height=220),
            "labelled",
        )
    with right:
        plot(images.bars_figure(mixed, result.class_names), "mixed")
    st.caption(
        plain(
            f"{name}. {fused_caption(mixed['Fused'][given], weight)} "
            f"The teachers' evidence puts the chance that this label is wrong at {labels.doubt[row]:.0%}."
            f"{' It was made wrong on purpose.' if labels.planted[row] else ''}"
        )
    )


def fused_caption(share: float, weight: float) -> str:
    said = f"The fused label gives {share:.0%} to the given class"
    if weight == 1:
        return f"{said}: at this weight it is the teachers' label alone."
    return f"{said}, and at this weight never less than {1 - weight:.0%}, whatever the evidence."


def _suspects(result: AugmentResult, labels: LabelEvidence, key: str) -> None:
    if labels.suspects:
        _suspect_gallery(result, labels, key)
    else:
        st.write("No label is more likely wrong than right. suspect-labels.csv, below, still ranks them all.")
    if labels.planted_auroc is not None:
        st.caption(
            f"A label made wrong on purpose is ranked above an untouched one {labels.planted_auroc:.1%} of the time "
            "(AUROC). suspect-labels.csv, below, has the whole ranking."
        )
    if labels.similarity is not None:
        exhibit(images.similarity_exhibit(result, labels.similarity))


@st.fragment
def _suspect_gallery(result: AugmentResult, labels: LabelEvidence, key: str) -> None:
    pages = -(-min(labels.suspects or 0, len(labels.given)) // _A_PAGE)
    above = st.container()
    page = st.number_input(f"Page, of {pages}", 1, pages, key=f"page.{key}", persist_state="session", width=200)
    with above:
        exhibit(images.suspects_exhibit(result, labels, _A_PAGE, (page - 1) * _A_PAGE), "suspects")


@st.fragment
def _predictions(result: AugmentResult, seen: Predictions, key: str) -> None:
    assert result.leader
    arms = list(result.arms)
    arm = st.selectbox(
        "Recipe",
        arms,
        arms.index(result.leader),
        ARM_TITLES.__getitem__,
        f"arm.{key}",
        persist_state="session",
        width=300,
    )
    exhibit(images.predictions_exhibit(result, seen, arm), "predictions")
