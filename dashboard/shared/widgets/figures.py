"""Charts and tabs on a page."""

from collections.abc import Callable, Mapping
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from dashboard.shared.charts import Exhibit, Gallery
from dashboard.shared.remedies import naming_controls
from dashboard.shared.widgets.text import plain


def plot(figure: go.Figure | Gallery, key: str | None = None, **options: Any) -> Any:
    """`options` go to st.plotly_chart, such as on_select. A figure drawn twice on a page needs a key."""
    if isinstance(figure, Gallery):
        return st.container(key=key).html(figure.html)
    return st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **options)


def exhibit(shown: Exhibit, key: str | None = None, **options: Any) -> Any:
    st.subheader(plain(shown.title), anchor=False)
    selection = plot(shown.figure, key, alt=shown.title, **options)
    st.caption(plain(naming_controls(shown.caption)))
    return selection


def tabs(key: str, contents: Mapping[str, Callable[[], object]]) -> None:
    """Tabs of which only the open one is computed. So a control in one needs a key and `persist_state="session"`."""
    for tab, draw in zip(st.tabs(list(contents), key=key, on_change="rerun"), contents.values(), strict=True):
        if tab.open:
            with tab:
                draw()
