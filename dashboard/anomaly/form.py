"""The form for a new anomaly run."""

from pathlib import Path

import streamlit as st

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector_header import read_header
from core.anomaly.needs import needs_of
from core.anomaly.request import AnomalyRequest
from core.anomaly.result import DETECTOR_FILE
from core.data.reading import UNSETTLED
from core.runs.run import SAMPLE_RUNS, runs_in
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_picker import choose_data, read_chosen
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
    detector = None
    if way == "One file":
        chosen = [choose_data("anomaly.data", default=NEW, samples=[PHOTOS])]
    else:
        left, right = st.columns(2, gap="medium")
        with right:
            chosen = [choose_data("anomaly.new", "New data", default=NEW, samples=[PHOTOS], part="test")]
        with left:
            if way == "A saved detector":
                detector = pick_detector()
            else:
                samples = ["sample:fashion-mnist"]
                chosen.insert(
                    0, choose_data("anomaly.normal", "Normal data", default=NORMAL, samples=samples, part="train")
                )
    training = set(AnomalyConfig.model_fields) - {"false_alarm_rate", "normal", "device"}
    config = settings_form(AnomalyConfig, "anomaly", ("false_alarm_rate", "normal"), training if detector else ())
    reading = read_header(Path(detector)).reading if detector else UNSETTLED
    options = read_chosen(chosen, needs_of(config.normal), [reading])
    request = AnomalyRequest(data=chosen[0].source, detector=detector, config=config, data_options=options.shared)
    if len(chosen) > 1:
        request = request.model_copy(update={"test": chosen[1].source, "test_options": options.others[0]})
    run_button(request, disabled=way == "A saved detector" and not detector)
