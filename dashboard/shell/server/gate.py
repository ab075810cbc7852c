"""With a password, every request needs a signed cookie. Anyone without one gets the sign-in form."""

import asyncio
from pathlib import Path
from string import Template
from urllib.parse import parse_qs

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dashboard.shared.visitors import COOKIE, is_password, signed_cookie, visitor

_COOKIE_SECONDS = 365 * 24 * 3600
_MAX_FORM_BYTES = 4096


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.form = Template(Path(__file__).with_name("sign_in.html").read_text("utf-8"))
        self.one_guess_at_a_time = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp
        if scope["type"] == "lifespan" or visitor(HTTPConnection(scope).cookies):
            answer = self.app
        elif scope["type"] == "websocket":
            answer = WebSocketClose(1008)
        else:
            answer = await self._sign_in(Request(scope, receive))
        await answer(scope, receive, send)

    async def _sign_in(self, request: Request) -> Response:
        size = request.headers.get("content-length", "")
        if request.method != "POST" or not size.isdecimal() or int(size) > _MAX_FORM_BYTES:
            return HTMLResponse(self.form.substitute(message=""), 401)
        given = parse_qs((await request.body()).decode(errors="replace")).get("password", [""])[0]
        async with self.one_guess_at_a_time:
            if not is_password(given):
                await asyncio.sleep(0.5)
                return HTMLResponse(self.form.substitute(message="That is not the password."), 401)
        response = RedirectResponse("/", 303)
        response.set_cookie(COOKIE, signed_cookie(request.cookies), _COOKIE_SECONDS, httponly=True, samesite="lax")
        return response
