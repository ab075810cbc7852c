"""One story in five steps, told with saved results that can each be run again live."""

import streamlit as st

from dashboard.shell.demo import STEPS, show_step

asked = st.query_params.get("step", "1")
number = int(asked) if asked in map(str, range(1, len(STEPS) + 1)) else 1

with st.container(horizontal=True, vertical_alignment="center"):
    st.title(f"{number} of {len(STEPS)}: {STEPS[number - 1].title}", anchor=False)
    for name, goal in (("Back", number - 1), ("Next", number + 1)):
        st.button(
            name,
            type="primary" if name == "Next" else "secondary",
            disabled=not 1 <= goal <= len(STEPS),
            on_click=st.query_params.from_dict,
            args=({"step": str(goal)},),
        )
show_step(STEPS[number - 1])
