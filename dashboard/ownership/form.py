"""The five things that the ownership page can start."""

from functools import partial
from pathlib import Path

import streamlit as st

from core.data.needs import TO_COMPARE
from core.data.options import DataOptions
from core.data.reading import UNSETTLED
from core.ownership.config import (
    ANSWER_SUFFIXES,
    FEWEST_EXAMPLES,
    NO_SEAL,
    SEAL_NAME,
    SPLIT_NAME,
    ForecastConfig,
    LabConfig,
    OwnershipConfig,
)
from core.ownership.request import ForecastRequest, OwnershipRequest, SplitRequest, TheftLabRequest
from core.ownership.split_files import is_split
from dashboard.shared.names import run_names
from dashboard.shared.session import outside_the_server, workspace
from dashboard.shared.widgets.data_choice import ChosenSource
from dashboard.shared.widgets.data_picker import choose_data, pick_data, read_chosen
from dashboard.shared.widgets.file_picker import pick_file
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_picker import pick_model, pick_models
from dashboard.shared.widgets.sources import is_own, opened_sources
from dashboard.shared.widgets.uploads import other_uploads, upload, upload_titles, uploaded_files

_SAMPLE = "sample:ownership/"
_SETS = [f"{_SAMPLE}{name}" for name in ("private", "public", "public-blurred")]
_TEST, _SPLIT, _QUERIES, _LAB = "Test suspects", "Make a sealed split", "Export queries", "Theft lab"
_FORECAST = "Could we prove it?"


def show(form: Form) -> None:
    forms = {_TEST: suspects_form, _SPLIT: split_form, _FORECAST: forecast_form, _QUERIES: queries_form, _LAB: lab_form}
    forms[form.choose_task("Task", list(forms), _opened_task(form), label_visibility="collapsed")](form)


def _opened_task(form: Form) -> str | None:
    opened = form.draft.opened
    if isinstance(opened, OwnershipRequest):
        return _TEST if opened.suspects else _QUERIES
    return {"split": _SPLIT, "forecast": _FORECAST, "theft-lab": _LAB}[opened.command] if opened else None


def suspects_form(form: Form) -> None:
    private, chosen, seal = _choose_sets(form)
    _read_sets(form, chosen, seal)
    left, right = st.columns(2)
    with right:
        hint = "The answers.csv from Export queries, filled in by a model that you cannot upload."
        types = [suffix[1:] for suffix in ANSWER_SUFFIXES]
        stored = upload("Upload a suspect's answers", "other", form.draft.key("answers"), types, hint)
    with left:
        named = [Path(source) for source in opened_sources(form, "suspects") if _is_answers(source)]
        answers = [*other_uploads(ANSWER_SUFFIXES), *filter(Path.exists, named)]
        suspects, _ = pick_models(
            form,
            "suspects",
            default=[f"{_SAMPLE}extracted-labels", f"{_SAMPLE}independent-1"],
            data=(private, form.read(DataOptions)) if chosen else None,
            label="Suspects",
            also=upload_titles(answers, "Answers"),
            arrived=[str(file) for file in uploaded_files(stored)] if stored else [],
        )
    if not suspects:
        form.refuse("suspects", "Choose at least one suspect.")
    form.row("method", "alpha", "labels_only", "compare", "budget", budget={"per_task": True})
    form.advanced(OwnershipConfig)
    with right:
        if form.read(OwnershipConfig).methods != ["calibrated"]:
            _pick_victim(form, private)
        if form.draft.toggle("has-controls", "Add controls", bool(form.opened("controls")), help=form.help("controls")):
            pick_models(form, "controls", label="Controls")
    form.run_button()


def queries_form(form: Form) -> None:
    st.caption("For a model behind an API: export what to ask it, then upload its answers under Test suspects.")
    _read_sets(form, *_choose_sets(form)[1:])
    form.row("budget", budget={"per_task": True})
    form.advanced(("pool_size", "seed", "device"))
    form.give(export_queries=True)
    form.run_button("Prepare the queries")


def forecast_form(form: Form) -> None:
    form.makes(ForecastRequest)
    st.caption("Before any theft: which kinds of copy a test would catch, and how many examples the others need.")
    private, chosen, seal = _choose_sets(form)
    _read_sets(form, chosen, seal)
    hint = "Otherwise a stand-in is trained on the private data."
    if form.draft.toggle(
        "is-trained", "I have trained my model", form.opened("victim", True, per_task=True) is not None, help=hint
    ):
        _pick_victim(form, private)
    form.row("thief_examples", "labels_only", "budget", budget={"per_task": True})
    form.advanced(ForecastConfig)
    form.run_button()


def lab_form(form: Form) -> None:
    form.makes(TheftLabRequest)
    st.caption("Steal a model in six ways, train honest ones beside it, and see which the test catches on your data.")
    private, chosen, seal = _choose_sets(form)
    left, right = st.columns(2)
    with left:
        other = choose_data(form, "other", default=None)
    _read_sets(form, [*chosen, other] if chosen else [], seal)
    with right:
        hint = "Otherwise the lab trains a victim on the private data."
        if form.draft.toggle(
            "has-victim", "Steal a model of mine", bool(form.opened("victim", per_task=True)), help=hint
        ):
            _pick_victim(form, private)
    form.row("epochs", "independents", "regularised", "compare")
    form.advanced(LabConfig)
    form.run_button()


def split_form(form: Form) -> None:
    form.makes(SplitRequest)
    st.caption("Do this before you train. A random split, sealed in advance, is what convinces a third party.")
    with st.columns(2)[0]:
        pick_data(form, label="Data to split", needs=TO_COMPARE)
    form.row("public_share", "group", "seed", seed={"per_task": True}, group={"placeholder": "none"})
    form.run_button("Split and seal")


def _pick_victim(form: Form, private: str) -> None:
    default = f"{_SAMPLE}victim" if private.startswith(_SAMPLE) else ""
    source, _ = pick_model(form, "victim", default=default, label="Your own model", role="model")
    if source.startswith(_SAMPLE) and not default:
        form.refuse("victim", "This sample was not trained on your private data. Upload or choose the model that was.")


def _choose_sets(form: Form) -> tuple[str, list[ChosenSource], Path | None]:
    """The private source; the sources to preview, which are none for a whole split; and the seal."""
    first, second, third = st.columns(3)
    splits = _made_by_splits(SPLIT_NAME)
    made = [str(file) for file in (form.draft.run.files if form.draft.run else []) if str(file) in splits]
    with first:
        private = choose_data(
            form,
            "private",
            default=next(iter(made), _SETS[0]),
            samples=_SETS,
            role=None if made else "data",
            fewest=FEWEST_EXAMPLES,
            also=splits,
        )
    if private.source in splits or (is_own(private.source) and _is_split(private.source)):
        second.caption("This is a whole split. It holds the private data, the public data and the seal.")
        if private.fold is not None:
            private.fold.caption("A split is read as its seal says.")
        return private.source, [], None
    with second:
        public = choose_data(form, "public", default=_SETS[1], samples=_SETS, part="test", fewest=FEWEST_EXAMPLES)
    with third:
        own = {"": "The sample's own" if private.source.startswith(_SAMPLE) else "Any with the data", NO_SEAL: "None"}
        seal = pick_file(
            form, "seal", ".json", own | _made_by_splits(SEAL_NAME), belongs_to={"private": private.source}
        )
    return private.source, [private, public], None if seal == Path(NO_SEAL) else seal


def _made_by_splits(name: str) -> dict[str, str]:
    """By path, the titles of this file of each saved split."""
    runs = [run for run in workspace().runs() if run.command == SplitRequest.command]
    titled = run_names(runs).items()
    return {str(file): f"{name}, from {title}" for run, title in titled for file in run.files if file.name == name}


@st.cache_data(max_entries=64, ttl=600, show_spinner=False)
def _is_split(source: str) -> bool:
    return outside_the_server(partial(is_split, source))


def _read_sets(form: Form, chosen: list[ChosenSource], seal: Path | None) -> None:
    readings = [UNSETTLED]
    if seal:
        from core.ownership.seal import Seal

        with form.checking("seal"):
            readings.insert(0, Seal.read(seal).reading or UNSETTLED)
    read_chosen(form, chosen, TO_COMPARE, readings)


def _is_answers(source: str) -> bool:
    return Path(source).suffix.lower() in ANSWER_SUFFIXES
