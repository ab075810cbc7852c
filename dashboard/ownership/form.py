"""The four things that the ownership page can start."""

import io
import zipfile
from functools import partial
from pathlib import Path

import streamlit as st

from core.data.needs import TO_COMPARE
from core.data.options import DataOptions
from core.data.reading import UNSETTLED
from core.ownership.config import ANSWER_SUFFIXES, FEWEST_EXAMPLES, LabConfig, OwnershipConfig, SplitConfig
from core.ownership.request import OwnershipRequest, TheftLabRequest
from dashboard.shared.session import outside_the_server
from dashboard.shared.widgets.data_choice import ChosenSource
from dashboard.shared.widgets.data_picker import choose_data, pick_data, read_chosen
from dashboard.shared.widgets.file_picker import pick_file
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.model_picker import pick_model, pick_models
from dashboard.shared.widgets.sources import opened_sources
from dashboard.shared.widgets.text import finding, notes
from dashboard.shared.widgets.uploads import other_uploads, upload, upload_titles, uploaded_files

_SAMPLE = "sample:ownership/"
_SETS = [f"{_SAMPLE}{name}" for name in ("private", "public", "public-blurred")]
_TEST, _SPLIT, _QUERIES, _LAB = "Test suspects", "Make a sealed split", "Export queries", "Theft lab"


def show(form: Form) -> None:
    forms = {_TEST: suspects_form, _SPLIT: split_form, _QUERIES: queries_form, _LAB: lab_form}
    forms[form.choose_task("Task", list(forms), _opened_task(form), label_visibility="collapsed")](form)


def _opened_task(form: Form) -> str | None:
    opened = form.draft.opened
    if isinstance(opened, OwnershipRequest):
        return _TEST if opened.suspects else _QUERIES
    return _LAB if opened else None


def suspects_form(form: Form) -> None:
    chosen, seal = _choose_sets(form)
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
            data=(chosen[0].source, form.read(DataOptions)),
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
            _pick_victim(form)
        if form.draft.toggle("has-controls", "Add controls", bool(form.opened("controls")), help=form.help("controls")):
            pick_models(form, "controls", label="Controls")
    form.run_button()


def queries_form(form: Form) -> None:
    st.caption("For a model behind an API: export what to ask it, then upload its answers under Test suspects.")
    _read_sets(form, *_choose_sets(form))
    form.row("budget", budget={"per_task": True})
    form.advanced(("pool_size", "seed", "device"))
    form.give(export_queries=True)
    form.run_button("Prepare the queries")


def lab_form(form: Form) -> None:
    form.makes(TheftLabRequest)
    st.caption("Steal a model in six ways, train honest ones beside it, and see which the test catches on your data.")
    chosen, seal = _choose_sets(form)
    left, right = st.columns(2)
    with left:
        other = choose_data(form, "other")
    _read_sets(form, [*chosen, other], seal)
    with right:
        hint = "Otherwise the lab trains a victim on the private data."
        if form.draft.toggle(
            "has-victim", "Steal a model of mine", bool(form.opened("victim", per_task=True)), help=hint
        ):
            _pick_victim(form)
    form.row("epochs", "independents", "regularised")
    form.advanced(LabConfig)
    form.run_button()


def split_form(form: Form) -> None:
    form.makes(SplitConfig)
    st.caption("Do this before you train. A random split, sealed in advance, is what convinces a third party.")
    left, right = st.columns(2)
    with left:
        source, options = pick_data(form, "whole", label="Data to split", needs=TO_COMPARE)
    form.row("public_share", "seed", seed={"per_task": True})
    config = form.read(SplitConfig)
    if not st.button("Split and seal", type="primary", icon=":material/lock:", disabled=not form.is_sound):
        return
    from core.ownership.exports import advice, split_into_files

    with st.spinner("Splitting"):
        split, files = outside_the_server(partial(split_into_files, source, options, config))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    with right:
        finding(advice(split))
        notes(split.private.notes)
        st.download_button("split.zip", archive, "split.zip", on_click="ignore", icon=":material/download:")


def _pick_victim(form: Form) -> None:
    pick_model(form, "victim", default=f"{_SAMPLE}victim", label="Your own model", role="model")


def _choose_sets(form: Form) -> tuple[list[ChosenSource], Path | None]:
    """The private and the public data, and the seal."""
    first, second, third = st.columns(3)
    with first:
        private = choose_data(form, "private", default=_SETS[0], samples=_SETS, role="data", fewest=FEWEST_EXAMPLES)
    with second:
        public = choose_data(form, "public", default=_SETS[1], samples=_SETS, part="test", fewest=FEWEST_EXAMPLES)
    with third:
        without = "The sample's own" if private.source.startswith(_SAMPLE) else "None"
        seal = pick_file(form, "seal", ".json", {"": without}, belongs_to={"private": private.source})
    return [private, public], seal


def _read_sets(form: Form, chosen: list[ChosenSource], seal: Path | None) -> None:
    readings = [UNSETTLED]
    if seal:
        from core.ownership.seal import Seal

        with form.checking("seal"):
            readings.insert(0, Seal.read(seal).reading or UNSETTLED)
    read_chosen(form, chosen, TO_COMPARE, readings)


def _is_answers(source: str) -> bool:
    return Path(source).suffix.lower() in ANSWER_SUFFIXES
