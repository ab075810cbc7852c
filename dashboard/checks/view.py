"""A check's suggestions, each of which the reader accepts or rejects. The decisions are saved with the run."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import streamlit as st

from core.checks.exports import corrected_table, save_decisions
from core.checks.result import JUNK, LISTED_FROM, CheckResult, percent
from core.data.corrections import INDEX_FILE
from core.data.limits import count
from core.data.parts import IN_ORDER
from core.runs.run import Run
from dashboard.checks import cards, charts
from dashboard.shared.session import later_outside_the_server
from dashboard.shared.widgets.figures import exhibit, tabs
from dashboard.shared.widgets.runs import own_copy, result_of

_A_PAGE = 12
_ACCEPT, _REJECT = "Accept", "Reject"


def show(result: CheckResult, run: Run) -> None:
    counts = result.counts
    contents = {
        f"Labels ({counts.wrong_listed:,})": partial(_labels, result, run),
        f"Copies ({counts.duplicates:,})": partial(_copies, result, run),
    }
    if result.unit == "image":
        contents[f"Poor and off-topic ({counts.junk:,})"] = partial(_junk, result, run)
    contents["Classes and totals"] = partial(_totals, result)
    _downloads(result, run)
    tabs("checks.tab", contents)


def _downloads(result: CheckResult, run: Run) -> None:
    index = run.folder / "files" / INDEX_FILE
    mime = f"text/csv; revision={run.revision}"
    relabelled = int(((result.corrected != result.labels) & ~result.left_out).sum())
    button = partial(st.download_button, mime=mime, on_click="ignore", icon=":material/download:")
    with st.container(horizontal=True, vertical_alignment="center"):
        hint = (
            "Upload it on any page, or give it to any command, in place of the data. Your own files stay as they are."
        )
        button("Corrected index", index.read_bytes, INDEX_FILE, help=hint, type="primary")
        if result.unit == "row":
            for part in (IN_ORDER[number] for number in np.unique(result.parts[~result.left_out])):
                name = "-".join(filter(None, ["corrected", part]))
                table = later_outside_the_server(partial(corrected_table, index, part))
                button(f"Corrected {part or 'table'}", table, f"{name}.csv")
        st.caption(
            f"With the suggestions accepted below, it changes {count(relabelled, 'label')} "
            f"and leaves out {count(int(result.left_out.sum()), result.unit)}."
        )


def _labels(result: CheckResult, run: Run) -> None:
    ranking, counts = result.ranking(), result.counts
    if not len(ranking):
        st.caption(f"No labels were checked: {result.skipped.get('wrong-label', 'nothing sound is left')}.")
        return
    lead = f"No label has a chance of {LISTED_FROM:.0%} of being wrong. These come closest"
    if counts.wrong_listed:
        lead = f"About {counts.wrong_listed_expected:,.0f} of the {counts.wrong_listed:,} listed are really wrong"
    if 0 < counts.wrong_listed < len(ranking):
        lead += ". After them come the next most doubtful"
    listed = ranking[result.problems["wrong-label"][ranking]]
    places = _page("labels", f"{lead}.", ranking, run, partial(_relabel, run, listed) if len(listed) else None)
    with cards.grid(result):
        for place in places:
            facts = {
                "Labelled": result.class_of(result.labels[place]),
                "Change to": result.class_of(result.suggested[place]),
                "Chance it is wrong": percent(result.chance_wrong[place]),
            }
            with cards.card(result, place, facts):
                accepted = result.corrected[place] != result.labels[place]
                _choice(f"label.{place}", run, accepted, partial(_relabel, run, [place]))


def _copies(result: CheckResult, run: Run) -> None:
    if not (sets := result.copy_sets()):
        st.caption(f"No {result.unit} is a copy of another.")
        return
    lead = "Each copy is shown beside the one that stays. Copies in two parts come first: they flatter a test."
    spare = np.concatenate([same[1:] for same in sets])
    places = _page("copies", lead, spare, run, partial(_leave_out, run, spare))
    with cards.grid(result, wide=True):
        for place in places:
            kept, reasons = int(result.copy_of[place]), ["a copy"]
            if result.parts[place] != result.parts[kept]:
                reasons.append("in another part")
            if result.conflicting[place] and result.labels[place] != result.labels[kept]:
                reasons.append("with another label")
            with cards.pair(result, kept, place, ", ".join(reasons)):
                _choice(f"copy.{place}", run, result.left_out[place], partial(_leave_out, run, [place]))


def _junk(result: CheckResult, run: Run) -> None:
    junk = np.array(list(dict.fromkeys(place for kind in JUNK for place in np.flatnonzero(result.problems[kind]))))
    if not len(junk):
        st.caption("None was found.")
        return
    lead = "A model learns little from these. Keep them if it will meet such images in use."
    places = _page("junk", lead, junk, run, partial(_leave_out, run, junk))
    with cards.grid(result):
        for place in places:
            kinds = ", ".join(kind for kind in JUNK if result.problems[kind][place])
            with cards.card(result, place, {"Labelled": result.class_of(result.labels[place]), "Leave out": kinds}):
                _choice(f"junk.{place}", run, result.left_out[place], partial(_leave_out, run, [place]))


def _totals(result: CheckResult) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        exhibit(charts.problems_exhibit(result))
        if result.counts.wrong_listed:
            exhibit(charts.confusions_exhibit(result))
    if result.class_names:
        with right:
            exhibit(charts.classes_exhibit(result))


def _page(key: str, lead: str, places: np.ndarray, run: Run, decide_all: Callable[[bool], None] | None) -> list[int]:
    """Draw what stands above a list of cards. Returns those on the page that is open."""
    pages = -(-len(places) // _A_PAGE)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(lead)
        if decide_all:
            st.button("Accept all", f"checks.{key}.accept", on_click=decide_all, args=(True,))
            st.button("Reject all", f"checks.{key}.reject", on_click=decide_all, args=(False,))
    # By the data and not by the run, so that the page stays open when a sample becomes the reader's own.
    digest = next(iter(result_of(run).fingerprints.values()))
    page = st.pagination(pages, key=f"checks.{key}.{digest}.{pages}") if pages > 1 else 1
    return places[(page - 1) * _A_PAGE : page * _A_PAGE].tolist()


def _choice(name: str, run: Run, accepted: bool, decide: Callable[[bool], None]) -> None:
    """The saved run holds the truth, so the control is a new one whenever that changes."""
    key = f"checks.{run.id}.{name}.{accepted}"
    st.segmented_control(
        "Decision",
        [_ACCEPT, _REJECT],
        default=_ACCEPT if accepted else _REJECT,
        required=True,
        key=key,
        on_change=lambda: decide(st.session_state[key] == _ACCEPT),
        label_visibility="collapsed",
        width="stretch",
    )


def _relabel(run: Run, places: Sequence[int] | np.ndarray, accepted: bool) -> None:
    run, result = _editable(run)
    corrected = result.corrected.copy()
    corrected[places] = (result.suggested if accepted else result.labels)[places]
    save_decisions(run.folder, corrected, result.left_out)


def _leave_out(run: Run, places: Sequence[int] | np.ndarray, accepted: bool) -> None:
    run, result = _editable(run)
    left_out = result.left_out.copy()
    left_out[places] = accepted
    save_decisions(run.folder, result.corrected, left_out)


def _editable(run: Run) -> tuple[Run, CheckResult]:
    """The run to change, and its result as it is now: several clicks can arrive before one redraw."""
    run = own_copy(run)
    result = result_of(run)
    assert isinstance(result, CheckResult)
    return run, result
