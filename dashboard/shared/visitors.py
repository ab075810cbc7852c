"""With a password, a signed cookie says whose uploads and runs a visitor sees."""

import hmac
import os
import secrets
from collections.abc import Mapping
from functools import cache

from core.base.files import home

COOKIE = "netassay_visitor"


def password() -> str:
    return os.environ.get("NETASSAY_PASSWORD", "")


def visitor(cookies: Mapping[str, str]) -> str | None:
    """Who signed in with these cookies, if anyone did with the present password."""
    name, _, admission = cookies.get(COOKIE, "").rpartition(".")
    return _known_as(cookies) if _same(admission, _signature(f"{name}.{password()}")) else None


def is_password(given: str) -> bool:
    return _same(given, password())


def signed_cookie(cookies: Mapping[str, str]) -> str:
    """For someone who has just given the password. They keep the name that their cookies give them, if any."""
    name = _known_as(cookies) or secrets.token_hex(16)
    signed = f"{name}.{_signature(name)}"
    return f"{signed}.{_signature(f'{signed}.{password()}')}"


def _known_as(cookies: Mapping[str, str]) -> str | None:
    """Signed apart from the password, so that visitors keep their runs when it changes."""
    name, _, rest = cookies.get(COOKIE, "").partition(".")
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
