"""With a password, every request needs the cookie of a sign-in. Anyone without one gets the form."""

from collections import deque
from pathlib import Path
from time import monotonic
from typing import Any
from urllib.parse import parse_qsl, quote

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from core.base.errors import InputError, explain
from dashboard.shared import visitors
from dashboard.shared.server_paths import without_server_paths

SIGN_OUT = "/sign-out"
_MAX_FORM_BYTES = 4096
_WRONG_A_MINUTE = 60
"""From one address. A round number: room for the typing mistakes of a class that shares an address."""


class Gate:
    """It puts the visitor in `scope["user"]`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.page = jinja2.Template(Path(__file__).with_name("sign_in.html").read_text("utf-8"), autoescape=True)
        self.wrong_tries: deque[tuple[float, str]] = deque()
        """When and from where, in the last minute."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan":
            scope["user"] = visitors.signed_in(HTTPConnection(scope).cookies)
        if scope["type"] == "websocket" and not scope["user"]:
            answer = WebSocketClose(1008)
        elif scope["type"] == "http":
            answer = await self._answer(Request(scope, receive))
        await answer(scope, receive, send)

    async def _answer(self, request: Request) -> ASGIApp:
        if request.scope["path"] == SIGN_OUT:
            return self._sign_out(request)
        # Streamlit itself takes no POST.
        if request.method == "POST":
            return await self._sign_in(request)
        return self.app if request.user else self._form(request, 401)

    async def _sign_in(self, request: Request) -> Response:
        size = request.headers.get("content-length", "")
        if not size.isdecimal() or int(size) > _MAX_FORM_BYTES:
            return self._form(request, 401)
        given = dict(parse_qsl((await request.body()).decode(errors="replace")))
        name, address = given.get("name", ""), request.client.host if request.client else ""
        if self._has_tried_too_often(address):
            return self._form(request, 429, name=name, message="Too many wrong tries from here. Wait a minute.")
        # It counts as wrong until it is known to be right, so that tries made at once are all counted.
        self.wrong_tries.append(this_try := (monotonic(), address))
        earlier = visitors.earlier_visitor(request.cookies) if "earlier" in given else None
        try:
            visitor = await run_in_threadpool(
                visitors.admit, given.get("password", ""), name, given.get("phrase", ""), earlier
            )
            cookie = visitors.sign_in(visitor)
        except (InputError, OSError) as error:
            return self._form(request, 401, name=name, message=without_server_paths(explain(error)))
        if this_try in self.wrong_tries:
            self.wrong_tries.remove(this_try)
        visitors.sign_out(request.cookies)
        response = RedirectResponse(_asked_for(request), 303)
        # With no age, the browser drops it when it closes.
        response.set_cookie(visitors.COOKIE, cookie, httponly=True, samesite="lax", secure=request.url.is_secure)
        return response

    def _has_tried_too_often(self, address: str) -> bool:
        while self.wrong_tries and self.wrong_tries[0][0] < monotonic() - 60:
            self.wrong_tries.popleft()
        return sum(where == address for _, where in self.wrong_tries) >= _WRONG_A_MINUTE

    def _sign_out(self, request: Request) -> Response:
        if request.user and request.method != "POST":
            return self._form(request, 200, leaving=request.user)
        visitors.sign_out(request.cookies)
        response = RedirectResponse("/", 303)
        response.delete_cookie(visitors.COOKIE)
        return response

    def _form(self, request: Request, status: int, **shown: Any) -> Response:
        text = self.page.render(
            earlier=visitors.earlier_visitor(request.cookies),
            shortest_phrase=visitors.SHORTEST_PHRASE,
            longest_name=visitors.LONGEST_NAME,
            **shown,
        )
        return HTMLResponse(text, status, {"Cache-Control": "no-store"})


def _asked_for(request: Request) -> str:
    """With one slash at its start: a browser takes two for another site."""
    path, query = "/" + quote(request.scope["path"].lstrip("/")), request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path
