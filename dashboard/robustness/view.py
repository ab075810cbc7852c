"""A robustness result: the model as a whole, then one input at a time."""

import math

import streamlit as st

from core.base.norms import NORM_NAMES
from core.robustness.result import InputScore, RobustnessResult
from core.robustness.wording import FLAG_MEANINGS, DistanceUnit, describe_input
from core.runs.run import Run
from dashboard.robustness import charts as summary
from dashboard.robustness import input_charts as single
from dashboard.shared.widgets.figures import exhibit, tabs
from dashboard.shared.widgets.text import finding, plain

_ONE_INPUT = "One input"


def show(result: RobustnessResult, run: Run) -> None:
    if len(result.inputs) == 1:
        _evidence(result, result.inputs[0])
        if result.config.compare and result.counted:
            exhibit(summary.methods_exhibit(result))
        return
    contents = {
        _ONE_INPUT: lambda: _one_input(result, run),
        "All inputs": lambda: _all_inputs(result, run),
        "Table": lambda: _tables(result, run),
    }
    if result.config.compare and result.counted:
        contents["The paper's comparison"] = lambda: exhibit(summary.methods_exhibit(result))
    tabs(f"tabs.{run.id}", contents)


def _open_input(run: Run, position: int) -> None:
    st.session_state[f"input.{run.id}"] = position
    st.session_state[f"tabs.{run.id}"] = _ONE_INPUT


def _all_inputs(result: RobustnessResult, run: Run) -> None:
    def clicked() -> None:
        for point in st.session_state[key]["selection"]["points"][:1]:
            if position := point.get("customdata"):
                _open_input(run, position[0] if isinstance(position, list) else position["0"])

    key = f"scatter.{run.id}"
    left, right = st.columns(2, gap="medium")
    with right:
        exhibit(summary.scatter_exhibit(result), key, on_select=clicked, selection_mode="points")
    if result.counted:
        with left:
            exhibit(summary.accuracy_exhibit([result]))
            exhibit(summary.distribution_exhibit(result))
        with right:
            exhibit(summary.classes_exhibit(result))


def _tables(result: RobustnessResult, run: Run) -> None:
    rows = list(zip(result.inputs, result.details(), strict=True))
    for title, counts in (("Inputs in the summaries", True), ("Left out: misclassified, or already the target", False)):
        if chosen := [(item, row) for item, row in rows if item.counts == counts]:
            key = f"table.{counts}.{run.id}"

            def clicked(key: str = key, chosen: list = chosen) -> None:
                for row in st.session_state[key]["selection"]["rows"]:
                    _open_input(run, chosen[row][0].position)

            st.subheader(title, anchor=False, help="Tick a row to open that input.")
            table = [row for _, row in chosen]
            st.dataframe(table, hide_index=True, key=key, on_select=clicked, selection_mode="single-row")


@st.fragment
def _one_input(result: RobustnessResult, run: Run) -> None:
    items = {item.position: item for item in sorted(result.inputs, key=lambda item: not item.counts)}

    def named(position: int) -> str:
        item = items[position]
        return ", ".join([f"{item.name}: {result.class_names[item.predicted]}", *item.flags])

    key = f"input.{run.id}"
    st.session_state.setdefault(key, summary.typical_input(result).position)
    chooser, sentence = st.columns([1, 3], vertical_alignment="center")
    item = items[chooser.selectbox("Input", list(items), format_func=named, key=key)]
    with sentence:
        finding(
            describe_input(
                item, DistanceUnit(result.config.norm, item.x.shape), result.class_names, result.config.targeted
            )
        )
    _evidence(result, item)


def _evidence(result: RobustnessResult, item: InputScore) -> None:
    if not item.targets:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(single.attack_exhibit(result, item))
    with right:
        _figures(result, item)
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(single.maxima_exhibit(item))
        _fit(result, item)
    with right:
        if fit := item.targets[0].fit:
            exhibit(single.quantile_exhibit(item.batch_maxima[0], fit))
    exhibit(single.targets_exhibit(result, item))


def _figures(result: RobustnessResult, item: InputScore) -> None:
    norm, (low, high), fit = NORM_NAMES[result.config.norm], item.interval, item.targets[0].fit
    st.subheader("In numbers", anchor=False)
    figures = {
        f"Score ({norm})": (
            "none" if "masked" in item.flags else f"{item.score:.3g}",
            "Smaller changes should not flip the prediction. It is CLEVER's estimate, unless the attack refutes that.",
        ),
        f"Attack's distance ({norm})": (
            f"{item.attack_distance:.3g}" if math.isfinite(item.attack_distance) else "none found",
            "The size of the smallest change found that does flip it.",
        ),
        "K-S p-value": (
            f"{fit.ks_p:.2g}" if fit else "no fit",
            "The Kolmogorov-Smirnov test, as in the paper. Above 0.05, the fitted curve is plausible.",
        ),
        "Bootstrap p-value": (
            "no fit" if item.bootstrap_p is None else f"{item.bootstrap_p:.2g}",
            "A stricter form of that test, which allows for the curve having been fitted to the same maxima.",
        ),
    }
    for column, (name, (value, hint)) in zip(st.columns(2) * 2, figures.items(), strict=True):
        column.metric(name, value, help=hint)
    batches, size = result.config.budget
    st.caption(
        f"CLEVER's own estimate is {item.raw_score:.3g} (95% interval {low:.3g} to {high:.3g}), "
        f"from {batches:,} × {size:,} gradients within radius R = {result.radius:g}."
        + "".join(f" Note that {FLAG_MEANINGS[flag]}." for flag in item.flags)
    )


def _fit(result: RobustnessResult, item: InputScore) -> None:
    target = item.targets[0]
    if fit := target.fit:
        st.caption(
            plain(
                f"Fit for the target {result.class_names[target.target]}: location {fit.location:.4g}, "
                f"scale {fit.scale:.3g}, shape {fit.shape:.3g}, K-S D {fit.ks_d:.3f}. The lead is {target.margin:.3g}."
            )
        )
