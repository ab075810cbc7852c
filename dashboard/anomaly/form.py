"""The form for a new anomaly run."""

import streamlit as st

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector_header import read_header
from core.anomaly.needs import needs_of
from core.anomaly.request import AnomalyRequest
from core.anomaly.result import DETECTOR_FILE
from core.data.reading import UNSETTLED, Reading
from core.runs.run import SAMPLE_RUNS, runs_in
from dashboard.shared.names import run_names
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_choice import ChosenSource
from dashboard.shared.widgets.data_picker import choose_data, read_chosen
from dashboard.shared.widgets.file_picker import pick_file
from dashboard.shared.widgets.form import Form

NORMAL, NEW = "sample:anomaly/synthetic-taxi-normal", "sample:anomaly/synthetic-taxi-new"
PHOTOS = "sample:anomaly/spoiled-photos"
ONE_FILE, TWO_FILES, SAVED = "One file", "Normal data and new data", "A saved detector"
WAYS = {
    ONE_FILE: "Anomalies may be mixed in.",
    TWO_FILES: "Learn from one, and score the other. This finds more.",
    SAVED: "From an earlier run.",
}


def show(form: Form) -> None:
    way = form.choose_task("What do you have?", list(WAYS), _opened_way(form), captions=list(WAYS.values()))
    reading = UNSETTLED
    if way == ONE_FILE:
        chosen = [choose_data(form, "data", default=NEW, samples=[PHOTOS], role="data", per_task=True)]
    elif way == TWO_FILES:
        chosen = _choose_two(form)
    else:
        left, right = st.columns(2, gap="medium")
        with left:
            reading = _pick_detector(form)
        with right:
            chosen = [
                choose_data(
                    form,
                    "data",
                    label="New data",
                    default=NEW,
                    samples=[PHOTOS],
                    part="test",
                    role="data",
                    per_task=True,
                )
            ]
    form.row("false_alarm_rate", "normal")
    # An encoder may be a folder on the server, which is not for a visitor to name.
    form.advanced(["device"] if way == SAVED else AnomalyConfig, omit=["encoder"])
    read_chosen(form, chosen, needs_of(form.read(AnomalyConfig)), [reading])
    form.run_button()


def _opened_way(form: Form) -> str | None:
    opened = form.draft.opened
    if not isinstance(opened, AnomalyRequest):
        return None
    if opened.detector:
        return SAVED
    return TWO_FILES if opened.test else ONE_FILE


def _choose_two(form: Form) -> list[ChosenSource]:
    left, right = st.columns(2, gap="medium")
    with left:
        samples = ["sample:fashion-mnist"]
        normal = choose_data(
            form, "data", label="Normal data", default=NORMAL, samples=samples, part="train", role="data", per_task=True
        )
    with right:
        return [normal, choose_data(form, "test", default=NEW, samples=[PHOTOS], part="test")]


def _pick_detector(form: Form) -> Reading:
    """Returns how the detector reads data."""
    runs = [run for run in workspace().runs() + runs_in(SAMPLE_RUNS) if (run.folder / "files" / DETECTOR_FILE).exists()]
    made = {str(run.folder / "files" / DETECTOR_FILE): f"From {name}" for run, name in run_names(runs).items()}
    if detector := pick_file(form, "detector", ".detector", made):
        with form.checking("detector"):
            return read_header(detector).reading
    return UNSETTLED
