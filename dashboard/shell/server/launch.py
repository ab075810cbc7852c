"""Starting Streamlit with safe settings."""

import math
import os
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from threading import Timer
from typing import Any

# Plotly uses pandas if it finds it in sys.modules, even while another visitor's thread is still importing it.
import pandas  # noqa: F401
import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from core.runs.limits import VisitorLimits
from dashboard.shared.colours import STREAMLIT_THEME
from dashboard.shared.session import job_queue, limit_visitors
from dashboard.shared.visitors import owner_password, password
from dashboard.shell.server.addresses import LOOPBACK
from dashboard.shell.server.downloads import OwnDownloads
from dashboard.shell.server.gate import Gate
from dashboard.shell.server.same_origin import SameOrigin

MAX_UPLOAD_MB = 2048

_SETTINGS = {
    "browser.gatherUsageStats": False,
    # A table's own download button would write users' text without the guard against formulas.
    "client.disableDataExport": True,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    # The welcome message would ask an outside service for this machine's address.
    "logger.hideWelcomeMessage": True,
    "runner.magicEnabled": False,
    # A full collection after each redraw takes longer than the redraw once PyTorch is loaded.
    "runner.postScriptGC": False,
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": MAX_UPLOAD_MB,
    **STREAMLIT_THEME,
}


def serve(host: str, port: int | None, open_browser: bool, limits: VisitorLimits) -> None:
    settings: dict[str, Any] = {**_SETTINGS, "server.address": host, **({"server.port": port} if port else {})}
    limit_visitors(limits)
    if password():
        # Any name will do for the host, such as a proxy's: a page under a name of its own has no cookie.
        middleware = [Middleware(SameOrigin), Middleware(Gate), Middleware(OwnDownloads)]
        settings["server.maxUploadSize"] = min(MAX_UPLOAD_MB, math.ceil(limits.disk_bytes / 2**20))
    else:
        # Streamlit's own check of the Host header covers its WebSocket alone.
        middleware = [Middleware(TrustedHostMiddleware, allowed_hosts=LOOPBACK), Middleware(SameOrigin)]

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        queue = job_queue()
        address = f"http://{host}:{st.get_option('server.port')}"
        print(f"netassay is at {address} (Ctrl-C stops it)", flush=True)
        if password() and not os.environ.get("NETASSAY_OWNER_PASSWORD"):
            print(f"To sign in as its owner until it stops, give the password {owner_password()}", flush=True)
        if open_browser and (os.name == "nt" or os.uname().sysname == "Darwin" or _has_screen()):
            Timer(0.2, webbrowser.open, [address]).start()
        try:
            yield
        finally:
            queue.close()

    app = st.App(Path(__file__).parents[1] / "app.py", lifespan=lifespan, middleware=middleware)
    app.run(config=settings)


def _has_screen() -> bool:
    """Without one, Python would start a text-mode browser in the terminal."""
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or os.environ.get("BROWSER"))
