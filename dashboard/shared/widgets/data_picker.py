"""Choosing data: a sample, one of the visitor's uploads, or a well-known set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import streamlit as st

from core.base.files import SAMPLE_PREFIX, SAMPLES
from core.data.named import NAMED_SETS, kept_at, known_name
from core.data.needs import TO_CLASSIFY, Needs
from core.data.options import AS_FOUND, DataOptions, Part, SourceOptions
from core.data.reading import UNSETTLED, Reading
from dashboard.shared.remedies import READING_FOLD
from dashboard.shared.session import workspace
from dashboard.shared.widgets import sources
from dashboard.shared.widgets.data_choice import ChosenSource
from dashboard.shared.widgets.form import Form
from dashboard.shared.widgets.uploads import upload, upload_titles

if TYPE_CHECKING:
    from core.data.summary import Summary

_FORMATS = (
    "Images, or a zip with a folder for each class; images with masks or LabelMe JSON; .npz, .npy, .mat or IDX; "
    "CSV, TSV, Excel, Parquet or ARFF. Files chosen together form one data set."
)


def pick_data(
    form: Form, name: str = "data", *, label: str = "Data", part: Part | None = None, needs: Needs = TO_CLASSIFY
) -> tuple[str, DataOptions]:
    """For a form with one source: the source, and how to read it."""
    chosen = choose_data(form, name, label=label, part=part, role="data")
    read_chosen(form, [chosen], needs)
    return chosen.source, form.read(DataOptions)


def read_chosen(
    form: Form,
    chosen: Sequence[ChosenSource],
    needs: Needs,
    readings: Sequence[Reading] = (UNSETTLED,),
    limit: int | None = None,
) -> "dict[str, Summary]":
    """Draw the reading options of a form's sources, and previews of how its run will read them together.

    Returns, by name, what was read: samples are left unread until a preview is asked for. A source that cannot be
    read is refused. The first of `readings` to fit is used.
    """
    if not any(one.fold is not None or (one.headline is not None and sources.is_own(one.source)) for one in chosen):
        return {}
    from dashboard.shared.widgets.data_preview import preview

    return preview(form, chosen, needs, tuple(readings), limit)


def choose_data(
    form: Form,
    name: str,
    *,
    label: str | None = None,
    default: str | None = "sample:fashion-mnist",
    samples: Sequence[str] | None = None,
    part: Part | None = None,
    role: sources.Role | None = None,
    fewest: int = 0,
    per_task: bool = False,
    also: Mapping[str, str] | None = None,
) -> ChosenSource:
    """Draw the choice of the source that the request calls `name`, and leave room for `read_chosen` to fill.

    default: None makes the choice optional, and the source "" while nothing is chosen.
    samples: the `sample:` names to offer. By default, all.
    part: the part that the analysis will ask for.
    role: "data" for the form's main source, which every page shares.
    fewest: how many examples the run needs.
    per_task: whether each of the form's tasks has a choice of its own.
    also: further sources and their titles, such as files that a run made.
    """
    label = label or form.options[name].title
    entry = f"{name}.{form.task}" if per_task else name
    opened = sources.opened_sources(form, name) if form.opened(name, per_task=per_task) else []
    opened = [source if sources.is_own(source) else known_name(source) or source for source in opened]
    choice_area = st.container(gap="xsmall")
    if stored := upload(f"Upload {label[0].lower()}{label[1:]}", "data", form.draft.key(entry), help=_FORMATS):
        form.draft.replace(entry, str(stored))
    usual = sources.usual(form, entry, role)
    offered = {**_titles(default, samples), **(also or {})}
    titles = sources.also_listing(offered, [*opened, *filter(sources.is_own, [usual])])
    start = usual if usual and usual in titles else default or ""
    if opened:
        start = opened[0]
    with choice_area:
        source = form.draft.select(entry, label, titles, start, help=form.help(name))
        form.leave_room(name, label)
    form.give(**{name: source or None})
    sources.note_choice(form, role, source, changed=source != start)
    options = _opened_options(form, name) if source in opened else sources.usual_options(form, source, AS_FOUND)
    chosen = ChosenSource(name, source, part, fewest, options)
    if source not in titles:
        form.refuse(name, sources.GONE)
    elif source in NAMED_SETS and not kept_at(source).exists():
        st.caption("This set is downloaded once, when a run first needs it.")
    elif source:
        return _with_room(form, chosen)
    return chosen


def _with_room(form: Form, chosen: ChosenSource) -> ChosenSource:
    headline, entry = st.container(), f"{chosen.name}.{chosen.source}.fold"
    fold = st.expander(READING_FOLD, key=form.draft.key(entry), on_change="rerun", type="compact")
    if fold.open or chosen.opened_options != AS_FOUND:
        form.draft.entries[entry] = True
    has_options = entry in form.draft.entries
    return replace(chosen, headline=headline, fold=fold if has_options else None, shows_preview=bool(fold.open))


def _opened_options(form: Form, name: str) -> DataOptions:
    if any(option.prefix == name for option in form.options.values()):
        return AS_FOUND.overridden(form.opened_settings(SourceOptions, name))
    return form.opened_settings(DataOptions)


def _titles(default: str | None, samples: Sequence[str] | None) -> dict[str, str]:
    offered = dict.fromkeys([*filter(None, [default]), *(_all_samples() if samples is None else samples)])
    titles = {"": "None"} if default is None else {}
    titles |= upload_titles(workspace().uploads("data"))
    titles |= {name: f"Sample: {name.removeprefix(SAMPLE_PREFIX)}" for name in offered}
    return titles | {name: f"Public set: {title}" for name, title in NAMED_SETS.items()}


def _all_samples() -> list[str]:
    files = sorted(
        path.relative_to(SAMPLES) for pattern in ("*.npz", "*.csv", "*.zip") for path in SAMPLES.rglob(pattern)
    )
    return [SAMPLE_PREFIX + file.with_suffix("").as_posix() for file in files if file.parts[0] != "runs"]
