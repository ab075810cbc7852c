"""The guided demo's story. The words set the scene; every figure comes from a run."""

from dataclasses import dataclass
from itertools import islice

import streamlit as st

from core.base.files import SAMPLE_PREFIX
from core.runs.run import Run
from dashboard.shared.session import workspace
from dashboard.shared.widgets.figures import exhibit
from dashboard.shared.widgets.runs import ready, result_of, submit
from dashboard.shared.widgets.text import finding
from dashboard.shell.report.comparison import joint_exhibits
from dashboard.shell.topics import topic_of


@dataclass(frozen=True)
class Step:
    title: str
    story: str
    samples: tuple[str, ...]
    """Saved runs. The first gives the finding."""


STEPS = (
    Step(
        "A change too faint to see",
        "Picture a clothes shop whose network sorts product photos, and is right nine times in ten. "
        "How much would someone have to alter a photo to get it filed under the wrong heading?",
        ("robustness",),
    ),
    Step(
        "A defended model holds",
        "The shop retrains its network on attacked photos, and gives up some accuracy for it. "
        "It also tries a shortcut that only hides the network's gradients. Which of the two helps?",
        ("robustness-defended",),
    ),
    Step(
        "Bad inputs are caught",
        "A classifier answers even when a photo is nonsense. So the shop adds a detector that has seen only normal "
        "photos, and flags those that it cannot rebuild from memory.",
        ("anomaly-images",),
    ),
    Step(
        "Wrong labels are found",
        "Training data has mistakes too. Here one label in five has been made wrong on purpose. Teachers that never "
        "saw a photo's label give a second opinion on it, and a better model is trained on both.",
        ("augment",),
    ),
    Step(
        "A stolen copy is identified",
        "Two rival models appear. One was copied from the shop's, and one was trained honestly on other photos. "
        "A copy knows the shop's private photos a little too well, and that can be tested from its answers alone.",
        ("ownership",),
    ),
)


def show_step(step: Step) -> None:
    st.markdown(step.story)
    saved = [workspace().find(f"{SAMPLE_PREFIX}{name}") for name in step.samples]
    live = st.query_params.get("run")
    runs = [workspace().find(run_id) for run_id in live.split(",")] if live else saved
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Run again live", icon=":material/play_arrow:"):
            st.query_params["run"] = ",".join(submit(run.request()).id for run in saved)
            st.rerun()
        topic, shown = topic_of(runs[0].command), ",".join(run.id for run in runs)
        st.page_link(topic.page, label="See the evidence", icon=topic.icon, query_params={"run": shown})
        st.caption("This is a live run." if live else "This is a saved run.")
    if ready(runs):
        _answer(runs)


def _answer(runs: list[Run]) -> None:
    results = [result_of(run) for run in runs]
    finding(f"{runs[0].title}. {results[0].finding}" if len(runs) > 1 else results[0].finding)
    shown = joint_exhibits(runs, results) or islice(topic_of(runs[0].command).exhibits(results[0]), 2)
    for picture, column in zip(shown, st.columns(2, gap="medium"), strict=False):
        with column:
            exhibit(picture)
