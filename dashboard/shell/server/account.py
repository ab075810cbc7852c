"""Who is signed in, in the sidebar."""

import streamlit as st

from core.base.files import folder_bytes
from dashboard.shared.session import visitor, workspace
from dashboard.shared.widgets.text import plain
from dashboard.shell.server.gate import SIGN_OUT


def show_account() -> None:
    own = workspace()
    st.caption(f"Signed in as {plain(visitor().name)}")
    if own.most_bytes:
        st.caption(f"Disk: {folder_bytes(own.folder) / 1e6:,.0f} of {own.most_bytes / 1e6:,g} MB")
    # Streamlit's own links would open a new tab, and leave this one showing the visitor's files.
    st.html(f'<a href="{SIGN_OUT}" style="color: inherit">Sign out</a>')
