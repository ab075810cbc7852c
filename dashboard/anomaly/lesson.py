"""Why a plain autoencoder rebuilds anomalies too well, and what a memory does about it."""

import streamlit as st

from dashboard.anomaly.lesson_charts import plane_figure
from dashboard.anomaly.toy import Reconstruction, Toy
from dashboard.shared.widgets.figures import plot


@st.cache_resource(show_spinner=False)
def _toy(slots: int) -> Toy:
    return Toy(slots)


@st.fragment
def show() -> None:
    st.markdown("Each network learnt the blue points and flags what it cannot rebuild. It rebuilds ✕ as ○.")
    columns = st.columns(3, gap="medium")
    point = (
        columns[0].slider("First feature", min_value=-1.9, max_value=1.9, value=0.65, step=0.05),
        columns[1].slider("Second feature", min_value=-1.2, max_value=1.2, value=0.35, step=0.05),
    )
    hint = "How many normal patterns the model may remember."
    slots = columns[2].select_slider("Memory slots", [1, 2, 6, 12, 24, 48], 24, help=hint)
    for column, name, count in zip(
        st.columns(2, gap="medium"), ("Plain autoencoder", "With a memory"), (0, slots), strict=True
    ):
        toy = _toy(count)
        result = toy.reconstruct(point)
        flagged = result.error > toy.threshold
        with column:
            st.subheader(f"{name}: {'flagged' if flagged else 'passes as normal'}", anchor=False)
            plot(plane_figure(toy, point, result), name)
            st.latex(
                rf"\text{{error}} = \tfrac12\lVert x - \hat x\rVert^2 = {result.error:.4f}"
                rf"\ {'>' if flagged else '<'}\ \text{{threshold}} = {toy.threshold:.4f}"
            )
            st.latex(_blend(result) if count else r"\hat x = \text{decoder}(z), \quad z = \text{encoder}(x)")
    st.caption(
        "The plain autoencoder learns one smooth curve through the data, so it also rebuilds points in the gaps, where "
        "nothing normal ever was. With a memory, the decoder is given only a blend of remembered patterns, so an odd "
        "point is pulled back to normal ones and its error is large. Try too few slots, and see the green area swell."
    )


def _blend(result: Reconstruction) -> str:
    used = [slot for slot in result.weights.argsort()[::-1] if result.weights[slot] > 0]
    terms = " + ".join(rf"{result.weights[slot]:.2f}\,m_{{{slot + 1}}}" for slot in used[:3])
    more = r" + \dots" if len(used) > 3 else ""
    return rf"\hat x = \text{{decoder}}({terms}{more})"
