"""Choosing data: a sample, one of the visitor's uploads, or a well-known set."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from core.base.files import SAMPLE_PREFIX, SAMPLES
from core.data.named import NAMED_SETS, kept_at
from core.data.options import AS_FOUND, DataOptions, Part
from dashboard.shared.session import workspace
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
    options: DataOptions | None = None,
    part: Part | None = None,
    help: str | None = None,
) -> tuple[str, DataOptions]:
    """Returns the source and how to read it. Raises InputError, after drawing its controls, if an upload is unreadable.

    default: None makes the choice optional, and the source "" while nothing is chosen.
    samples: the `sample:` names to offer. By default, all.
    options: another picker's, when a request reads both sources alike. This one then has no controls of its own.
    part: the part that the analysis will ask for, so that the preview shows the same.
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
    if source in NAMED_SETS and not kept_at(source).exists():
        st.caption("This set is downloaded once, when a run first needs it.")
    elif source:
        from dashboard.shared.widgets.data_preview import preview

        return source, preview(f"{key}.{source}", source, options, part, is_upload=source in uploads)
    return source, options or AS_FOUND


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
