"""Only the dashboard's own pages may open its WebSocket or send it a form."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_REFUSAL = "This came from another site, or through a proxy that does not pass on the browser's Host header."


class SameOrigin:
    """Streamlit's own check admits any page on localhost, and asks an outside service about other origins."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan":
            headers = HTTPConnection(scope).headers
            if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
                answer = WebSocketClose(1008) if scope["type"] == "websocket" else PlainTextResponse(_REFUSAL, 403)
        await answer(scope, receive, send)
