"""The comparison of recipes: scores, costs, training curves and the sweep of mask sizes."""

from collections.abc import Iterator

import plotly.graph_objects as go

from core.augmentation.config import ARM_TITLES, USES_TEACHERS, Arm
from core.augmentation.result import MEASURE_TITLES, AugmentResult
from dashboard.augmentation import image_charts as images
from dashboard.shared.charts import Exhibit, chart
from dashboard.shared.colours import BLUE, GREEN, GREY, ORANGE, PALETTE


def exhibits(result: AugmentResult) -> Iterator[Exhibit]:
    if result.labels and result.labels.suspects:
        yield images.suspects_exhibit(result, result.labels, 5)
    if result.before_after:
        yield change_exhibit(result)
    if len(result.arms) > 1 or not result.before_after:
        yield scores_exhibit(result)
        yield costs_exhibit(result)
    if result.sweep:
        yield sweep_exhibit(result)
    if result.patches:
        yield images.stages_exhibit(result.patches)
    if result.labels and result.labels.similarity is not None:
        yield images.similarity_exhibit(result, result.labels.similarity)
    if result.predictions and result.leader:
        yield images.predictions_exhibit(result, result.predictions, result.leader)


def change_exhibit(result: AugmentResult) -> Exhibit:
    titles, changes = [result.condition_title(each) for each in result.before_after], result.before_after.values()
    sides = {"Before": ([each.before for each in changes], GREY), "After": ([each.after for each in changes], BLUE)}
    bars = [
        go.Bar(x=values, y=titles, orientation="h", name=name, marker_color=colour, texttemplate="%{x:.1f}%")
        for name, (values, colour) in sides.items()
    ]
    figure = chart(bars, "Test images answered rightly (%)", "", height=130 + 70 * len(titles), barmode="group")
    caption = "Both models meet the same images, which this run did not train on."
    if "attacked" in result.before_after:
        caption += " Each is attacked in its own right. An attack can miss, so the true figure may be a little lower."
    if "damaged" in result.before_after:
        caption += " The damage is of the kinds that the model was trained on."
    return Exhibit("Before and after", caption, figure.update_xaxes(range=[0, 100]).update_yaxes(autorange="reversed"))


def _colour(arm: Arm) -> str:
    return BLUE if arm in USES_TEACHERS or arm == "patches" else GREY


def _by_arm(result: AugmentResult, traces: list, x: str, **layout: object) -> go.Figure:
    figure = chart(traces, x, "", height=110 + 36 * len(result.arms), **layout)
    return figure.update_yaxes(categoryarray=[ARM_TITLES[arm] for arm in result.arms][::-1])


def scores_exhibit(result: AugmentResult) -> Exhibit:
    traces = []
    for arm in result.arms:
        score, title, colour = result.score(arm), ARM_TITLES[arm], _colour(arm)
        each = {"color": colour, "size": 6, "opacity": 0.5}
        traces += [
            go.Scatter(x=score.values, y=[title] * len(score.values), mode="markers", marker=each, name="One repeat"),
            go.Scatter(
                x=[score.mean],
                y=[title],
                mode="markers+text",
                text=f"{score.mean:.1f}",
                textposition="top center",
                marker={"color": colour, "size": 11, "symbol": "diamond"},
                error_x={"array": [score.interval or 0], "color": colour},
                name="Mean",
                cliponaxis=False,
            ),
        ]
    axis = f"{MEASURE_TITLES[result.measure]}, {'higher' if result.segments else 'lower'} is better"
    meaning = (
        "mIoU is the overlap of predicted and true regions, averaged over the classes and the background."
        if result.segments
        else "Top-1 error is the share of test images given the wrong class."
    )
    return Exhibit(
        "How each recipe does on unseen images",
        f"{meaning} Diamonds are means, with 95% intervals; dots are single repeats. Blue recipes use generated "
        "patches or teachers.",
        _by_arm(result, traces, axis, showlegend=False, margin={"t": 30}),
    )


def costs_exhibit(result: AugmentResult) -> Exhibit:
    titles = [ARM_TITLES[arm] for arm in result.arms]
    bars = [
        go.Bar(x=seconds, y=titles, orientation="h", name=part.capitalize(), marker_color=colour)
        for part, colour in {"student": BLUE, "teachers": ORANGE, "generator": GREEN, "encoder": GREY}.items()
        if any(seconds := [found.seconds.get(part, 0) for found in result.arms.values()])
    ]
    return Exhibit(
        "What each costs",
        "Encoder, teachers and generator are shared between recipes, but each bar shows all that its recipe needs.",
        _by_arm(result, bars, "Training time (seconds)", barmode="stack", showlegend=True, legend_traceorder="normal"),
    )


def losses_exhibit(result: AugmentResult) -> Exhibit:
    lines = [
        go.Scatter(
            x0=1,
            y=found.losses,
            name=ARM_TITLES[arm],
            mode="lines" if len(found.losses) > 1 else "markers",
            line_dash="solid" if index < len(PALETTE) else "dot",
        )
        for index, (arm, found) in enumerate(result.arms.items())
    ]
    return Exhibit(
        "Training curves",
        "A bump is a warm restart, where the learning rate goes back up. Soft or mixed labels keep the loss higher, so "
        "compare shapes and not levels.",
        chart(lines, "Epoch (passes over the data)", "Training loss (cross-entropy)", height=360),
    )


def sweep_exhibit(result: AugmentResult) -> Exhibit:
    scores = result.sweep.values()
    line = go.Scatter(
        x=[100 * size for size in result.sweep],
        y=[score.mean for score in scores],
        error_y={"array": [score.interval or 0 for score in scores]},
        mode="lines+markers",
    )
    return Exhibit(
        "How large should the mask be?",
        "The paper's recipe at each size: means, with 95% intervals.",
        chart([line], "Mask side (% of the image's side)", MEASURE_TITLES[result.measure], height=360),
    )
