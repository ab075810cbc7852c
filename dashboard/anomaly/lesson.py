"""Why a plain autoencoder rebuilds anomalies too well, and what a memory does about it."""

import streamlit as st

from dashboard.anomaly.lesson_charts import plane_figure
from dashboard.anomaly.toy import Look, Plane
from dashboard.shared.widgets.figures import plot


@st.cache_resource(show_spinner=False)
def _plane(slots: int) -> Plane:
    return Plane(slots)


@st.fragment
def show() -> None:
    st.markdown("Each network learnt the blue points and flags what it cannot rebuild. It rebuilds ✕ as ○.")
    columns = st.columns(3, gap="medium")
    point = (
        columns[0].slider("First feature", -1.9, 1.9, 0.65, 0.05),
        columns[1].slider("Second feature", -1.2, 1.2, 0.35, 0.05),
    )
    hint = "How many normal patterns the model may remember."
    slots = columns[2].select_slider("Memory slots", [1, 2, 6, 12, 24, 48], 24, help=hint)
    for column, name, count in zip(
        st.columns(2, gap="medium"), ("Plain autoencoder", "With a memory"), (0, slots), strict=True
    ):
        plane = _plane(count)
        look = plane.look(point)
        flagged = look.error > plane.threshold
        with column:
            st.subheader(f"{name}: {'flagged' if flagged else 'passes as normal'}", anchor=False)
            plot(plane_figure(plane, point, look), name)
            st.latex(
                rf"\text{{error}} = \tfrac12\lVert x - \hat x\rVert^2 = {look.error:.4f}"
                rf"\ {'>' if flagged else '<'}\ \text{{threshold}} = {plane.threshold:.4f}"
            )
            st.latex(_blend(look) if count else r"\hat x = \text{decoder}(z), \quad z = \text{encoder}(x)")
    st.caption(
        "The plain autoencoder learns one smooth curve through the data, so it also rebuilds points in the gaps, where "
        "nothing normal ever was. With a memory, the decoder is given only a blend of remembered patterns, so an odd "
        "point is pulled back to normal ones and its error is large. Try too few slots, and see the green area swell."
    )


def _blend(look: Look) -> str:
    used = [slot for slot in look.weights.argsort()[::-1] if look.weights[slot] > 0]
    terms = " + ".join(rf"{look.weights[slot]:.2f}\,m_{{{slot + 1}}}" for slot in used[:3])
    more = r" + \dots" if len(used) > 3 else ""
    return rf"\hat x = \text{{decoder}}({terms}{more})"
