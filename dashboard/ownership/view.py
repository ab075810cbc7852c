"""An ownership test on its page: a card for each suspect, then the evidence."""

import math

import streamlit as st

from core.ownership.config import METHOD_NAMES, Method
from core.ownership.result import (
    Check,
    Evidence,
    ForecastResult,
    Judgement,
    LabResult,
    OwnershipResult,
    SealStatus,
    SplitResult,
)
from core.ownership.wording import could_have_seen
from core.runs.run import Run
from dashboard.ownership import charts
from dashboard.shared.remedies import naming_controls
from dashboard.shared.widgets.figures import exhibit, tabs
from dashboard.shared.widgets.text import plain

_BADGES = {
    "used": ":red-badge[:material/gavel: used]",
    "inconclusive": ":blue-badge[:material/help: inconclusive]",
    "withheld": ":gray-badge[:material/block: withheld]",
}
_MEANINGS = {
    "used": "**Shows** that the private data shaped this model, directly or through another model. "
    "**Does not show** who did it, whether they knew, or whether they had permission.",
    "inconclusive": "**Shows** only that these queries found no clear sign of the private data. "
    "**Does not show** innocence: a copy that remembers little can pass.",
    "withheld": "**Shows nothing** about this model, either way.",
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_P_HELP = (
    "How often an independent model would look at least this guilty by luck, allowing for the number of suspects. "
    "It is not the chance that this one is innocent."
)


def show(result: charts.AnyResult, run: Run) -> None:
    if isinstance(result, SplitResult):
        _split(result)
        return
    if isinstance(result, ForecastResult):
        _forecast(result)
        return
    if isinstance(result, LabResult):
        st.dataframe(
            [
                row | {"How it was made": model.recipe}
                for row, model in zip(result.details(), result.models, strict=True)
            ],
            hide_index=True,
            height="content",
        )
        _evidence(result.test, run.id)
        return
    for start in range(0, len(result.suspects), 2):
        for suspect, column in zip(result.suspects[start:], st.columns(2), strict=False):
            with column.container(border=True, height="stretch", gap="xsmall"):
                _card(result, suspect)
    if not result.suspects and run.files:
        st.markdown(
            "Download **queries.zip** below, and have its `answers.csv` filled in. Then start a new run on the same "
            "sets, and upload the answers as a suspect."
        )
    _evidence(result, run.id)


def _split(result: SplitResult) -> None:
    left, right = st.columns(2)
    with left:
        st.subheader("What to do next", anchor=False)
        st.markdown(
            "1. Download **split.zip** below, and keep it.\n"
            "2. Publish the seal's SHA-256, or send it to a third party.\n"
            "3. Train only on the private file in the zip. For photographs, `sides.csv` names the originals.\n"
            "4. Start a new run here with this split as the **Private data**: to forecast, or to test a suspect."
        )
        st.code(result.digest, None, wrap_lines=True)
    with right:
        exhibit(charts.sides(result))


def _forecast(result: ForecastResult) -> None:
    if result.prospects:
        exhibit(charts.chances(result))
        st.dataframe(result.details(), hide_index=True, height="content")
    else:
        _fairness(result.checks, result.seal)


def _card(result: OwnershipResult, suspect: Judgement) -> None:
    st.subheader(f"{plain(suspect.name)} {_BADGES[suspect.verdict]}", anchor=False)
    if evidence := result.decisive(suspect):
        low, high = evidence.interval
        figures = (
            ("p-value", _spelled(evidence.p_value), _against(evidence, result.config.alpha), _P_HELP),
            (
                "Advantage",
                f"{evidence.effect:+.1f} points",
                f"{low:+.1f} to {high:+.1f}",
                "How much better it does on private examples than on like public ones, out of 100, with a "
                f"{charts.confidence(result)} interval. That is {evidence.effect_size:.2f} standard deviations.",
            ),
            (
                "Queries",
                f"{evidence.queries:,}",
                "labels only" if evidence.labels_only else "with confidences",
                f"How many inputs it was asked about for this verdict. All methods together spent {suspect.queries:,}.",
            ),
        )
        for (name, value, under, hint), column in zip(figures, st.columns([4, 4, 3], gap="xsmall"), strict=True):
            column.metric(name, value, under, delta_color="off", delta_arrow="off", help=hint)
        st.markdown(_among_honest_models(evidence.p_value))
    meaning = _MEANINGS[suspect.verdict]
    if suspect.warning:
        st.markdown(plain(suspect.warning))
    if suspect.detectable:
        meaning += f" {could_have_seen(suspect.detectable)}"
    if suspect.verdict == "used" and result.seal.state != "matches":
        meaning += " **Assumes** a random split, which no seal confirms."
    st.caption(meaning)


def _spelled(p_value: float) -> str:
    mantissa, exponent = f"{p_value:.0e}".split("e")
    return f"{p_value:.2g}" if p_value >= 1e-4 else f"{mantissa} × 10{str(int(exponent)).translate(_RAISED)}"


def _against(evidence: Evidence, alpha: float) -> str:
    return f"{'below' if evidence.p_value < alpha else 'not below'} the bar of {alpha:g}"


def _among_honest_models(p_value: float) -> str:
    """A count of honest models. Odds, as in "1 in 8", are heard as the chance that this one is innocent."""
    if p_value < 1e-6:
        return "Of a million honest models, hardly one would score this high."
    among = 10 ** max(2, math.ceil(-math.log10(p_value)))
    return f"Of {among:,} honest models, about {round(among * p_value)} would score this high or higher."


@st.fragment
def _evidence(result: OwnershipResult, key: str) -> None:
    if not any(result.decisive(suspect) for suspect in result.suspects):
        _fairness(result.checks, result.seal)
        return
    contents = {
        "All suspects": lambda: _together(result, key),
        "One suspect": lambda: _alone(result, key),
        "Three methods": lambda: _methods(result),
        "Fairness and seal": lambda: _fairness(result.checks, result.seal),
    }
    tabs("ownership.tab", contents)


def _choose_method(result: OwnershipResult, key: str) -> Method:
    run = [method for method in result.config.methods if any(method in one.evidence for one in result.suspects)]
    if len(run) == 1:
        return run[0]
    return st.segmented_control(
        "Method",
        run,
        default=run[0],
        required=True,
        format_func=METHOD_NAMES.__getitem__,
        key=f"{key}.method",
        persist_state="session",
    )


def _together(result: OwnershipResult, key: str) -> None:
    method = _choose_method(result, key)
    left, right = st.columns(2)
    with left:
        exhibit(charts.advantages(result, method))
    with right:
        exhibit(charts.growth(result, method))


def _alone(result: OwnershipResult, key: str) -> None:
    left, right = st.columns(2)
    with left:
        method = _choose_method(result, key)
    models = [one for one in result.suspects + result.controls if method in one.evidence]
    index = right.selectbox(
        "Model",
        range(len(models)),
        format_func=lambda at: models[at].name,
        key=f"{key}.{method}.model",
        persist_state="session",
    )
    chosen = models[index]
    left, right = st.columns(2)
    with left:
        exhibit(charts.distributions(chosen, method))
    with right:
        exhibit(charts.heat_map(result, chosen, method))
    for shown in charts.pictures(result, chosen, method):
        exhibit(shown)
    if chosen.evidence[method].telling.values.ndim == 2:
        _telling_rows(result, chosen.evidence[method])


def _telling_rows(result: OwnershipResult, evidence: Evidence) -> None:
    telling = evidence.telling
    names = result.columns or [f"Column {number + 1}" for number in range(telling.values.shape[1])]
    about = {
        "Position in the set": telling.positions,
        "True class": [result.class_names[number] for number in telling.labels],
        "Score (points)": telling.scores.round(),
    }
    st.subheader("The most telling examples", anchor=False)
    st.dataframe(about | dict(zip(names[:50], telling.values.T, strict=False)), hide_index=True)
    st.caption(charts.TELLING)


def _methods(result: OwnershipResult) -> None:
    if result.config.compare:
        exhibit(charts.methods(result))
    else:
        st.markdown("To set the methods side by side, start a new run with **Compare all three methods** switched on.")
    st.markdown(
        "- The **calibrated test** asks once about each hard example, and compares the answer with reference models.\n"
        "- **Blind Walk** adds noise until the model changes its answer, and counts the steps. It needs labels only.\n"
        "- **MinGD** follows the model's gradients to each other class, and measures the distance."
    )


def _fairness(checks: list[Check], seal: SealStatus) -> None:
    exhibit(charts.checks(checks))
    for check in checks:
        if check.withholds:
            st.markdown(f"**{check.name}: failed.** {plain(check.reason)} {plain(naming_controls(check.remedy))}")
    if seal.digest:
        st.caption("The seal's SHA-256, to compare with the one that was published before training:")
        st.code(seal.digest, None)
