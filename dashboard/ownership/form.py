"""The four things that the ownership page can start."""

import io
import zipfile
from pathlib import Path

import streamlit as st

from core.base.errors import InputError
from core.data.needs import TO_COMPARE
from core.data.options import SourceOptions
from core.data.reading import UNSETTLED
from core.models.options import ModelOptions
from core.ownership.config import ANSWER_SUFFIXES, LabConfig, OwnershipConfig, SplitConfig
from core.ownership.request import OwnershipRequest, Sets, TheftLabRequest
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_choice import ChosenSource
from dashboard.shared.widgets.data_picker import choose_data, pick_data, read_chosen
from dashboard.shared.widgets.model_picker import pick_model, pick_models
from dashboard.shared.widgets.runs import run_button
from dashboard.shared.widgets.settings import settings_form
from dashboard.shared.widgets.text import finding, notes
from dashboard.shared.widgets.uploads import upload

_SAMPLE = "sample:ownership/"
_SETS = [f"{_SAMPLE}{name}" for name in ("private", "public", "public-blurred")]
_SUSPECTS = "ownership.suspects"


def show() -> None:
    forms = {
        "Test suspects": suspects_form,
        "Make a sealed split": split_form,
        "Export queries": queries_form,
        "Theft lab": lab_form,
    }
    task = st.segmented_control(
        "Task", list(forms), default="Test suspects", required=True, key="ownership.task", label_visibility="collapsed"
    )
    forms[task]()


def suspects_form() -> None:
    sets, _ = _read_sets(*_choose_sets())
    left, right = st.columns(2)
    with right:
        hint = "The answers.csv from Export queries, filled in by a model that you cannot upload."
        types = [suffix[1:] for suffix in ANSWER_SUFFIXES]
        if stored := upload("Upload a suspect's answers", "other", "ownership.answers", types, hint):
            kept = [source for source in st.session_state.get(_SUSPECTS, []) if not source.startswith(_SAMPLE)]
            st.session_state[_SUSPECTS] = kept + [str(file) for file in _files(stored)]
    with left:
        answers = {source: f"Answers: {Path(source).name}" for source in _uploads(ANSWER_SUFFIXES)}
        default = [f"{_SAMPLE}extracted-labels", f"{_SAMPLE}independent-1"]
        data = (sets.private, sets.data_options)
        suspects, options = pick_models(_SUSPECTS, default=default, data=data, label="Suspects", also=answers)
    config = settings_form(OwnershipConfig, "ownership", main=("method", "alpha", "labels_only", "compare"))
    victim, picked = None, [(suspects, options)]
    controls: tuple[str, ...] = ()
    with right:
        if config.methods != ["calibrated"]:
            victim, own = pick_model("ownership.victim", default=f"{_SAMPLE}victim", label="Your own model")
            picked.append(((victim,), own))
        if st.toggle(
            "Add controls", help="Models known to be independent. If one looks guilty, verdicts are withheld."
        ):
            controls, own = pick_models("ownership.controls", label="Controls")
            picked.append((controls, own))
    request = OwnershipRequest(
        suspects=suspects, sets=sets, victim=victim, controls=controls, config=config, model_options=_shared(picked)
    )
    run_button(request, disabled=not suspects)


def queries_form() -> None:
    st.caption("For a model behind an API: export what to ask it, then upload its answers under Test suspects.")
    sets, _ = _read_sets(*_choose_sets())
    unused = ("method", "labels_only", "alpha", "compare", "walk_samples")
    config = settings_form(OwnershipConfig, "ownership", main=("budget",), omit=unused)
    run_button(OwnershipRequest(sets=sets, export_queries=True, config=config), label="Prepare the queries")


def lab_form() -> None:
    st.caption("Steal a model in six ways, train honest ones beside it, and see which the test catches on your data.")
    chosen, seal = _choose_sets()
    left, right = st.columns(2)
    with left:
        hint = "More labelled examples of the same kind, for the thieves and the honest rivals."
        other = choose_data("ownership.other", "Other data", help=hint)
    sets, (other_options,) = _read_sets([*chosen, other], seal)
    victim, options = None, ModelOptions()
    with right:
        if st.toggle("Steal a model of mine", help="Otherwise the lab trains a victim on the private data."):
            victim, options = pick_model("ownership.victim", default=f"{_SAMPLE}victim", label="Your own model")
    config = settings_form(LabConfig, "theft-lab", main=("epochs", "independents", "regularised"))
    run_button(
        TheftLabRequest(
            sets=sets,
            other=other.source,
            other_options=other_options,
            victim=victim,
            config=config,
            model_options=options,
        )
    )


def split_form() -> None:
    st.caption("Do this before you train. A random split, sealed in advance, is what convinces a third party.")
    left, right = st.columns(2)
    with left:
        source, options = pick_data("ownership.whole", "Data to split", needs=TO_COMPARE)
    config = settings_form(SplitConfig, "split", main=("public_share", "seed"))
    if not st.button("Split and seal", type="primary", icon=":material/lock:"):
        return
    from core.ownership.exports import advice, split_into_files

    with st.spinner("Splitting"):
        split, files = split_into_files(source, options, config)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    with right:
        finding(advice(split))
        notes(split.private.notes)
        st.download_button("split.zip", archive, "split.zip", on_click="ignore", icon=":material/download:")


def _choose_sets() -> tuple[list[ChosenSource], str | None]:
    """The private and the public data, and the seal."""
    first, second, third = st.columns(3)
    with first:
        hint = Sets.model_fields["private"].description
        private = choose_data("ownership.private", "Private data", default=_SETS[0], samples=_SETS, help=hint)
    with second:
        hint = Sets.model_fields["public"].description
        public = choose_data("ownership.public", "Public data", default=_SETS[1], samples=_SETS, part="test", help=hint)
    with third:
        place = st.container()
        if stored := upload("Upload a seal", "other", "ownership.seal-upload", ["json"]):
            st.session_state["ownership.seal"] = str(_files(stored)[0])
        seals = {
            source: f"Yours: {Path(source).name} ({Path(source).parent.name[:6]})" for source in _uploads((".json",))
        }
        titles = {"": "The sample's own" if private.source.startswith(_SAMPLE) else "None"} | seals
        hint = "The seal.json from Make a sealed split. Without one, a verdict rests on your word."
        seal = place.selectbox(
            "Seal",
            list(titles),
            format_func=titles.__getitem__,
            key="ownership.seal",
            help=hint,
            persist_state="session",
        )
    return [private, public], seal if seal in seals else None


def _read_sets(chosen: list[ChosenSource], seal: str | None) -> tuple[Sets, list[SourceOptions]]:
    """The two sets with their options, and the options of any further source."""
    readings = [UNSETTLED]
    if seal:
        from core.ownership.seal import Seal

        readings.insert(0, Seal.read(Path(seal)).reading or UNSETTLED)
    shared, (public_options, *further) = read_chosen(chosen, TO_COMPARE, readings)
    private, public = chosen[0].source, chosen[1].source
    return Sets(private=private, public=public, seal=seal, data_options=shared, public_options=public_options), further


def _files(stored: Path) -> list[Path]:
    return sorted(stored.iterdir()) if stored.is_dir() else [stored]


def _uploads(suffixes: tuple[str, ...]) -> list[str]:
    files = (file for stored in workspace().uploads("other") for file in _files(stored))
    return [str(file) for file in files if file.suffix.lower() in suffixes]


def _shared(picked: list[tuple[tuple[str, ...], ModelOptions]]) -> ModelOptions:
    """All models of a run are read alike, so settings, and above all trust, must not pass from one file to another."""
    uploaded = {options for sources, options in picked if any(map(_is_uploaded_model, sources))}
    if len(uploaded) > 1:
        raise InputError(
            "All uploaded models of a run are read alike. Give them the same settings, or test them apart."
        )
    return uploaded.pop() if uploaded else ModelOptions()


def _is_uploaded_model(source: str) -> bool:
    return Path(source).is_absolute() and Path(source).suffix.lower() not in ANSWER_SUFFIXES
