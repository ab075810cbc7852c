"""The evidence for one input."""

import math

import streamlit as st

from core.base.norms import NORM_NAMES
from core.robustness.result import RobustnessResult
from core.robustness.scores import InputScore
from core.robustness.wording.distances import FLAG_MEANINGS
from core.robustness.wording.units import DistanceUnit
from dashboard.robustness import input_charts
from dashboard.shared.glossary import GLOSSARY
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.text import plain


def show_evidence(result: RobustnessResult, item: InputScore) -> None:
    if not item.targets:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(input_charts.attack_exhibit(result, item))
    with right:
        exhibit(input_charts.three_numbers_exhibit(result, item))
    if item.x.ndim == 1 and item.adversarial is not None:
        rows = [
            {"column": change.name, "was": change.before, "becomes": change.after, "in words": change.phrase}
            for change in input_charts.row_changes(result, item.x, item.adversarial)
        ]
        st.dataframe(rows, hide_index=True)
    _figures(result, item)
    if item.score is None:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(input_charts.maxima_exhibit(item))
        _fit(result, item)
    with right:
        if fit := item.targets[0].fit:
            exhibit(input_charts.quantile_exhibit(item.batch_maxima[0], fit))
    exhibit(input_charts.targets_exhibit(result, item))


def _figures(result: RobustnessResult, item: InputScore) -> None:
    norm, (low, high), fit = NORM_NAMES[result.config.norm], item.interval, item.targets[0].fit
    black_to_white = " Black to white is 1." if DistanceUnit(result).images else ""
    st.subheader("In numbers", anchor=False, help=f"Distances are in the {norm} norm, as in the files.{black_to_white}")
    figures = {
        f"Proved ({norm})": (_number(item.certified, "none"), GLOSSARY["Proof"]),
        f"Score ({norm})": (_number(item.score, "none"), GLOSSARY["CLEVER"]),
        f"Attack ({norm})": (_number(item.attack_distance, "none found"), GLOSSARY["Attack"]),
    }
    if item.second_order is not None:
        figures["Second order"] = (f"{item.second_order:.3g}", "The estimate that allows for the model's curvature.")
    if item.score is not None:
        figures["K-S p-value"] = (f"{fit.ks_p:.2g}" if fit else "no fit", GLOSSARY["K-S p-value"])
        figures["Bootstrap p-value"] = (
            "no fit" if item.bootstrap_p is None else f"{item.bootstrap_p:.2g}",
            "A stricter form of that test, which allows for the curve having been fitted to the same maxima.",
        )
    for column, (name, (value, hint)) in zip(st.columns(max(5, len(figures))), figures.items(), strict=False):
        column.metric(name, value, help=hint)
    remarks = [f"Note that {FLAG_MEANINGS[flag]}." for flag in item.flags]
    if item.score is not None:
        batches, size = result.config.budget
        size = item.points // batches if item.points else size
        own = (
            f"CLEVER's own estimate is {item.raw_score:.3g} (95% interval {low:.3g} to {high:.3g}), "
            f"from {batches:,} × {size:,} gradients within radius R = {result.radius:g}."
        )
        if item.score < 0.99 * item.raw_score:
            own += " The model is steeper on the way to the adversarial example, so the score is lower."
        remarks.insert(0, own)
    st.caption(" ".join(remarks))


def _number(distance: float | None, otherwise: str) -> str:
    return otherwise if distance is None or math.isinf(distance) else f"{distance:.3g}"


def _fit(result: RobustnessResult, item: InputScore) -> None:
    target = item.targets[0]
    if fit := target.fit:
        st.caption(
            plain(
                f"Fit for the target {result.class_names[target.target]}: location {fit.location:.4g}, "
                f"scale {fit.scale:.3g}, shape {fit.shape:.3g}, K-S D {fit.ks_d:.3f}. The lead is {target.margin:.3g}."
            )
        )
