"""The evidence of an anomaly run, under a threshold that the reader can move."""

from functools import partial

import numpy as np
import streamlit as st

from core.anomaly.result import SCORED_FILE, AnomalyResult, Explanation
from core.anomaly.thresholds import tally, threshold_for
from core.runs.run import Run
from dashboard.anomaly import charts, item_charts, model_charts, photograph_charts
from dashboard.shared.charts import picture
from dashboard.shared.glossary import GLOSSARY
from dashboard.shared.widgets.figures import exhibit, plot, tabs
from dashboard.shared.widgets.runs import own_copy
from dashboard.shared.widgets.text import showing_errors


@st.fragment
def show(result: AnomalyResult, run: Run) -> None:
    slider, *cards = st.columns([5, 2, 2, 2, 2], gap="medium", vertical_alignment="center")
    stops = _stops(result)
    chosen = slider.select_slider(
        "Threshold",
        list(stops),
        _spell(result.threshold),
        key=f"anomaly.threshold.{run.id}.{run.revision}",
        help="Scores above it are flagged. Lower it to catch more, with more false alarms. Nothing is retrained. "
        "It is saved with the run, and the finding, the downloads and the detector follow it.",
    )
    if stops[chosen] != result.threshold:
        with showing_errors():
            run.require_exists()
            _move_threshold(run, stops[chosen])
    threshold = result.threshold
    flags = result.scores > threshold
    for card, (name, value, hint) in zip(cards, _counts(result, threshold, flags), strict=False):
        card.metric(name, value, help=hint)
    contents = {
        "Scores": lambda: _scores(result),
        "Ranked anomalies": lambda: _ranked(result, run, int(flags.sum())),
        "Other detectors": lambda: _comparison(result),
        "Inside the model": lambda: _inside(result),
    }
    tabs("anomaly.tab", contents)
    st.download_button(
        f"Flagged {result.unit}s",
        partial(_flagged_rows, run, flags),
        f"flagged-{flags.sum()}.csv",
        "text/csv",
        help=f"Your own flagged {result.unit}s with a score and a reason added. {SCORED_FILE} has all of them.",
        on_click="ignore",
        icon=":material/download:",
    )


def _move_threshold(run: Run, threshold: float) -> None:
    from core.anomaly.rethreshold import set_threshold

    set_threshold(own_copy(run).folder, threshold)
    st.rerun()


def _scores(result: AnomalyResult) -> None:
    if result.encoder:
        exhibit(item_charts.flagged_exhibit(result))
    exhibit(charts.scores_exhibit(result, result.threshold, 240))
    if result.timeline:
        exhibit(charts.timeline_exhibit(result))


def _spell(threshold: float) -> str:
    return f"{float(f'{threshold:.3g}'):g}"


def _stops(result: AnomalyResult) -> dict[str, float]:
    """Thresholds that flag from all items down to one, closer together at the top, and the run's own."""
    shares = np.r_[np.geomspace(1 / len(result.scores), 1, 50), np.linspace(0, 1, 20)]
    spelled = map(_spell, np.quantile(result.scores, 1 - shares))
    own = (threshold_for(result.normal_scores, result.config.rate), result.threshold)
    stops = {text: float(text) for text in spelled} | {_spell(threshold): threshold for threshold in own}
    return dict(sorted(stops.items(), key=lambda stop: stop[1]))


def _counts(result: AnomalyResult, threshold: float, flags: np.ndarray) -> list[tuple[str, str, str]]:
    flagged = ("Flagged", f"{flags.sum():,}", f"Of {len(flags):,} {result.unit}s.")
    if result.labels is None:
        rate = np.mean(result.normal_scores > threshold)
        hint = f"{GLOSSARY['False-alarm rate']} It is judged on items kept out of training."
        return [flagged, ("False-alarm rate", f"{rate:.1%}", hint)]
    found = tally(flags, result.labels)
    known = found.caught + found.missed
    return [
        flagged,
        (
            "False alarms",
            f"{found.false_alarms:,}",
            f"Normal, yet flagged: {found.false_alarm_rate:.1%} of the normal ones.",
        ),
        ("Precision", f"{found.precision:.0%}", GLOSSARY["Precision"]),
        (
            "Recall",
            f"{found.recall:.0%}",
            f"{GLOSSARY['Recall']} Here, {found.caught:,} of {known:,}.",
        ),
    ]


def _flagged_rows(run: Run, flags: np.ndarray) -> bytes:
    from core.anomaly.exports import reflagged

    return reflagged(run.folder / "files" / SCORED_FILE, flags, flagged_only=True)


def _ranked(result: AnomalyResult, run: Run, flagged: int) -> None:
    items = result.explanations[: flagged or 10]
    lines = [result.listed(item) for item in items]
    clear = result.clear_count
    for place, (line, item) in enumerate(zip(lines, items, strict=True)):
        line["Clear"] = place < clear
        if item.pictures is not None:
            line["Picture"] = picture(item.pictures[0], 32)
        elif item.photograph:
            line["Picture"] = picture(photograph_charts.decoded(item.photograph.picture, 48), 32)
    left, right = st.columns(2, gap="medium")
    with left:
        chosen = st.dataframe(
            lines,
            height=390,
            hide_index=True,
            column_config={
                "Score": st.column_config.NumberColumn(format="%.3g"),
                "Clear": st.column_config.CheckboxColumn(help="Too high a score to be a false alarm by chance."),
                "Picture": st.column_config.ImageColumn(),
            },
            key=f"anomaly.ranked.{run.id}",
            on_select="rerun",
            selection_mode="single-cell",
        ).selection.cells
        extent = f"The highest {len(items):,} of {flagged:,} flagged. " if len(items) < flagged else ""
        st.caption(f"{extent if flagged else 'Nothing is flagged. These score highest. '}Click one to see why.")
    with right:
        _explanation(result, items[min(chosen[0][0], len(items) - 1) if chosen else 0])


def _explanation(result: AnomalyResult, item: Explanation) -> None:
    if item.photograph:
        exhibit(photograph_charts.overlay_exhibit(item, result.threshold))
        exhibit(photograph_charts.closeups_exhibit(item))
        return
    exhibit(item_charts.causes_exhibit(item) if item.causes else item_charts.rebuilt_exhibit([item]))
    if not item.slots:
        return
    st.markdown(
        "**Memory slots that it drew on**", help="The remembered normal patterns most like it, and their shares."
    )
    if item.causes:
        rows = {"Column": [cause.column for cause in item.causes], "This row": [cause.actual for cause in item.causes]}
        st.dataframe(
            rows | {f"Slot {used.slot}: {used.weight:.0%}": used.values for used in item.slots}, hide_index=True
        )
    else:
        plot(item_charts.recalled_figure(result, item))


def _comparison(result: AnomalyResult) -> None:
    if not result.rankings:
        st.caption("Detectors can be compared only on data with labels, both normal and abnormal.")
        return
    for column, make in zip(st.columns(2, gap="medium"), (charts.roc_exhibit, charts.precision_exhibit), strict=True):
        with column:
            exhibit(make(result))


def _inside(result: AnomalyResult) -> None:
    if result.slot_pictures is not None:
        exhibit(item_charts.slots_exhibit(result))
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(model_charts.losses_exhibit(result))
    with right:
        exhibit(model_charts.codes_exhibit(result))
    if result.sweep:
        exhibit(model_charts.sweep_exhibit(result))
    else:
        st.caption("To see how the memory's size matters, run labelled data with the memory-size sweep on.")
