"""The form for a new anomaly run."""

import streamlit as st

from core.anomaly.config import AnomalyConfig
from core.anomaly.request import AnomalyRequest
from core.anomaly.result import DETECTOR_FILE
from core.runs.run import SAMPLE_RUNS, runs_in
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_picker import pick_data
from dashboard.shared.widgets.runs import run_button
from dashboard.shared.widgets.settings import settings_form
from dashboard.shared.widgets.uploads import upload, upload_name

NORMAL, NEW = "sample:anomaly/synthetic-taxi-normal", "sample:anomaly/synthetic-taxi-new"
PHOTOS = "sample:anomaly/spoiled-photos"
WAYS = {
    "One file": "Anomalies may be mixed in.",
    "Normal data and new data": "Learn from one, and score the other. This finds more.",
    "A saved detector": "From an earlier run.",
}


def pick_detector() -> str | None:
    choice_area = st.container()
    if stored := upload("Upload a detector", "other", "anomaly.detector.upload", ["detector"]):
        st.session_state["anomaly.detector"] = str(stored)
    titles = {
        str(path): f"Yours: {upload_name(path)} ({path.parent.name[:4]})"
        for path in workspace().uploads("other")
        if path.suffix == ".detector"
    }
    for run in workspace().runs() + runs_in(SAMPLE_RUNS):
        if (path := run.folder / "files" / DETECTOR_FILE).exists():
            titles[str(path)] = f"From the run {run.title} ({run.id})"
    chosen = choice_area.selectbox("Detector", list(titles), format_func=titles.__getitem__, key="anomaly.detector")
    return chosen if chosen in titles else None


def show() -> None:
    way = st.radio(
        "What do you have?",
        list(WAYS),
        captions=list(WAYS.values()),
        horizontal=True,
        key="anomaly.way",
        persist_state="session",
    )
    test, detector = None, None
    if way == "One file":
        data, options = pick_data("anomaly.data", default=NEW, samples=[PHOTOS])
    elif way == "A saved detector":
        left, right = st.columns(2, gap="medium")
        with left:
            detector = pick_detector()
        with right:
            data, options = pick_data("anomaly.new", "New data", default=NEW, samples=[PHOTOS], part="test")
    else:
        left, right = st.columns(2, gap="medium")
        with right:
            test, options = pick_data("anomaly.new", "New data", default=NEW, samples=[PHOTOS], part="test")
        with left:
            # Normal data need not have the label column.
            unlabelled = options.model_copy(update={"label": None})
            data, _ = pick_data(
                "anomaly.normal",
                "Normal data",
                default=NORMAL,
                samples=["sample:fashion-mnist"],
                options=unlabelled,
                part="train",
            )
    training = set(AnomalyConfig.model_fields) - {"false_alarm_rate", "normal", "device"}
    config = settings_form(AnomalyConfig, "anomaly", ("false_alarm_rate", "normal"), training if detector else ())
    request = AnomalyRequest(data=data, test=test, detector=detector, config=config, data_options=options)
    run_button(request, disabled=way == "A saved detector" and not detector)
