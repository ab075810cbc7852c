"""Choosing data: a sample, one of the visitor's uploads, or a well-known set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import streamlit as st

from core.base.files import SAMPLE_PREFIX, SAMPLES
from core.data.named import NAMED_SETS, kept_at
from core.data.needs import TO_CLASSIFY, Needs
from core.data.options import DataOptions, Part
from core.data.reading import UNSETTLED, Reading
from dashboard.shared.session import workspace
from dashboard.shared.widgets.data_choice import ChosenOptions, ChosenSource, kept_options
from dashboard.shared.widgets.uploads import upload, upload_name

_FORMATS = (
    "Images, or a zip with a folder for each class; images with masks or LabelMe JSON; .npz, .npy, .mat or IDX; "
    "CSV, TSV, Excel, Parquet or ARFF. Files chosen together form one data set."
)


def pick_data(
    key: str,
    label: str = "Data",
    *,
    default: str | None = "sample:fashion-mnist",
    samples: Sequence[str] | None = None,
    part: Part | None = None,
    needs: Needs = TO_CLASSIFY,
) -> tuple[str, DataOptions]:
    """For a form with one source: the source, and how to read it."""
    chosen = choose_data(key, label, default=default, samples=samples, part=part)
    return chosen.source, read_chosen([chosen], needs).shared


def read_chosen(
    chosen: Sequence[ChosenSource], needs: Needs, readings: Sequence[Reading] = (UNSETTLED,), limit: int | None = None
) -> ChosenOptions:
    """Draw the reading options of a form's sources, and previews of how its run will read them together.

    Raises InputError, after drawing the controls, if an upload is unreadable. The first of `readings` to fit is used.
    """
    if not any(one.is_upload or one.fold is not None for one in chosen):
        return kept_options(chosen)
    from dashboard.shared.widgets.data_preview import preview

    return preview(chosen, needs, tuple(readings), limit)


def choose_data(
    key: str,
    label: str = "Data",
    *,
    default: str | None = "sample:fashion-mnist",
    samples: Sequence[str] | None = None,
    part: Part | None = None,
    help: str | None = None,
) -> ChosenSource:
    """Draw the choice of a source, and leave room for `read_chosen` to fill.

    default: None makes the choice optional, and the source "" while nothing is chosen.
    samples: the `sample:` names to offer. By default, all.
    part: the part that the analysis will ask for.
    """
    choice_area = st.container()
    if stored := upload(f"Upload {label[0].lower()}{label[1:]}", "data", f"{key}.upload", help=_FORMATS):
        st.session_state[f"{key}.source"] = str(stored)
    uploads = _upload_titles(workspace().uploads("data"))
    offered = dict.fromkeys([*filter(None, [default]), *(_all_samples() if samples is None else samples)])
    titles = {"": "None"} if default is None else {}
    titles |= uploads | {name: f"Sample: {name.removeprefix(SAMPLE_PREFIX)}" for name in offered}
    titles |= {name: f"Public set: {title}" for name, title in NAMED_SETS.items()}
    # Only a listed source is ever returned, whatever the browser sends.
    if st.session_state.get(f"{key}.source") not in titles:
        st.session_state[f"{key}.source"] = default or ""
    with choice_area:
        source = st.selectbox(
            label, list(titles), format_func=titles.__getitem__, key=f"{key}.source", help=help, persist_state="session"
        )
    chosen = ChosenSource(f"{key}.{source}", source, part, is_upload=source in uploads)
    if source in NAMED_SETS and not kept_at(source).exists():
        st.caption("This set is downloaded once, when a run first needs it.")
        return chosen
    if not source:
        return chosen
    headline = st.container()
    fold = st.expander("Preview and reading options", key=f"{chosen.key}.fold", on_change="rerun", type="compact")
    return replace(chosen, headline=headline, fold=fold if fold.open else None)


def _all_samples() -> list[str]:
    files = sorted(path.relative_to(SAMPLES) for pattern in ("*.npz", "*.csv") for path in SAMPLES.rglob(pattern))
    return [SAMPLE_PREFIX + file.with_suffix("").as_posix() for file in files if file.parts[0] != "runs"]


def _upload_titles(uploads: list[Path]) -> dict[str, str]:
    """A select box tells its choices apart by title, so older uploads of the same name are numbered."""
    titles: dict[str, str] = {}
    for path in uploads:
        title = f"Yours: {upload_name(path)}"
        earlier = sum(other == title or other.startswith(f"{title} (older ") for other in titles.values())
        titles[str(path)] = f"{title} (older {earlier})" if earlier else title
    return titles
