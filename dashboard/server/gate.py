"""With a password, every request needs a signed cookie, and the cookie says whose uploads and runs it sees."""

import asyncio
import hmac
import os
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Template
from urllib.parse import parse_qs

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from core.base.files import home

_COOKIE = "netassay_visitor"
_COOKIE_SECONDS = 365 * 24 * 3600
_MAX_FORM_BYTES = 4096


def password() -> str:
    return os.environ.get("NETASSAY_PASSWORD", "")


def visitor(cookies: Mapping[str, str]) -> str | None:
    """Who signed in with these cookies, if anyone did with the present password."""
    name, _, admission = cookies.get(_COOKIE, "").rpartition(".")
    return _known_as(cookies) if _same(admission, _signature(f"{name}.{password()}")) else None


def _known_as(cookies: Mapping[str, str]) -> str | None:
    """Signed apart from the password, so that visitors keep their runs when it changes."""
    name, _, rest = cookies.get(_COOKIE, "").partition(".")
    return name if _same(rest.partition(".")[0], _signature(name)) else None


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _signature(text: str) -> str:
    return hmac.new(_key(), text.encode(), "sha256").hexdigest()


@cache
def _key() -> bytes:
    path = home() / "cookie.key"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    if not path.read_bytes():
        path.write_bytes(secrets.token_bytes(32))
    return path.read_bytes()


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
            if not _same(given, password()):
                await asyncio.sleep(0.5)
                return HTMLResponse(self.form.substitute(message="That is not the password."), 401)
        name = _known_as(request.cookies) or secrets.token_hex(16)
        signed = f"{name}.{_signature(name)}"
        response = RedirectResponse("/", 303)
        cookie = f"{signed}.{_signature(f'{signed}.{password()}')}"
        response.set_cookie(_COOKIE, cookie, _COOKIE_SECONDS, httponly=True, samesite="lax")
        return response
