"""With a password: who the visitors are, and which of them a browser's cookie stands for.

visitors/ID/ holds one visitor's workspace and visitor.json. visitors/.sign-ins/ holds a file for each browser that is
signed in, named by a digest of its cookie and of the password. So a sign-out or a new password ends it on the server,
whatever the browser keeps, and a restart does not.
"""

import hashlib
import hmac
import json
import os
import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

from core.base.errors import InputError
from core.base.files import home, remove_file, write_whole

COOKIE = "netassay_sign_in"
EARLIER_COOKIE = "netassay_visitor"
"""Earlier versions tied a workspace to this cookie, for a year."""
IDLE_SECONDS = 3600
"""A sign-in that is not used for this long ends. A round number, about one lesson."""
SHORTEST_PHRASE = 8
LONGEST_NAME = 40

_OWNER_ID = "owner"
_new_names = Lock()


@dataclass(frozen=True)
class Visitor:
    id: str

    @property
    def is_owner(self) -> bool:
        return self.id == _OWNER_ID

    @property
    def folder(self) -> Path:
        return home() if self.is_owner else home() / "visitors" / self.id

    @property
    def is_guest(self) -> bool:
        """A guest gave no name, and so cannot come back to their files."""
        return not self.is_owner and not self.record

    @property
    def name(self) -> str:
        return "Owner" if self.is_owner else self.record.get("name", f"Guest {self.id[:4]}")

    @property
    def record(self) -> dict[str, str]:
        """Their name and the digest of their phrase, if they gave any."""
        try:
            return json.loads((self.folder / "visitor.json").read_bytes())
        except (OSError, ValueError):
            return {}


OWNER = Visitor(_OWNER_ID)


def password() -> str:
    return os.environ.get("NETASSAY_PASSWORD", "")


def owner_password() -> str:
    return os.environ.get("NETASSAY_OWNER_PASSWORD") or _made_up_password()


def all_visitors() -> list[Visitor]:
    return [Visitor(folder.name) for folder in sorted((home() / "visitors").glob("[!.]*")) if folder.is_dir()]


def admit(given: str, name: str, phrase: str, earlier: Visitor | None = None) -> Visitor:
    """Who has filled in the sign-in form like this. A new name gets a new workspace, or that of `earlier`."""
    if _same(given, owner_password()):
        return OWNER
    if not _same(given, password()):
        raise InputError("That is not the password.")
    name = " ".join(name.split())[:LONGEST_NAME]
    if not (name or phrase or earlier):
        return Visitor(secrets.token_hex(16))
    if not name or len(phrase) < SHORTEST_PHRASE:
        raise InputError(f"To keep your files, give a name and a phrase of at least {SHORTEST_PHRASE} characters.")
    with _new_names:
        known = next((one for one in (OWNER, *all_visitors()) if one.name.casefold() == name.casefold()), None)
        if known is None:
            new = earlier or Visitor(secrets.token_hex(16))
            write_whole(
                new.folder / "visitor.json", json.dumps({"name": name, "phrase": _hashed(phrase, new)}).encode()
            )
            return new
    if earlier:
        raise InputError("That name is in use. Choose a new one for this browser's earlier files.")
    if not _same(_hashed(phrase, known), known.record.get("phrase", "")):
        raise InputError("That name is in use with another phrase. Check your phrase, or choose another name.")
    return known


def sign_in(visitor: Visitor) -> str:
    """The value of the cookie that now stands for this visitor."""
    for file in _sign_ins().glob("[!.]*"):
        with suppress(OSError):
            if _has_lapsed(file):
                file.unlink()
    cookie = f"{visitor.id}.{secrets.token_urlsafe(32)}"
    write_whole(_sign_in_file(cookie), visitor.id.encode())
    return cookie


def signed_in(cookies: Mapping[str, str]) -> Visitor | None:
    cookie = cookies.get(COOKIE, "")
    with suppress(OSError):
        if not _has_lapsed(_sign_in_file(cookie)):
            return Visitor(cookie.partition(".")[0])
    return None


def keep_signed_in(cookies: Mapping[str, str]) -> None:
    with suppress(OSError):
        os.utime(_sign_in_file(cookies.get(COOKIE, "")))


def sign_out(cookies: Mapping[str, str]) -> None:
    remove_file(_sign_in_file(cookies.get(COOKIE, "")))


def sign_out_everywhere(visitor: Visitor) -> None:
    for file in _sign_ins().glob("[!.]*"):
        with suppress(FileNotFoundError):
            if file.read_bytes() == visitor.id.encode():
                remove_file(file)


def earlier_visitor(cookies: Mapping[str, str]) -> Visitor | None:
    """The workspace that an earlier version tied to this browser, until somebody puts their name to it."""
    found = re.match(r"([0-9a-f]{32})\.(\w+)", cookies.get(EARLIER_COOKIE, ""))
    with suppress(OSError):
        if found and _same(
            found[2], hmac.new((home() / "cookie.key").read_bytes(), found[1].encode(), "sha256").hexdigest()
        ):
            visitor = Visitor(found[1])
            return visitor if visitor.folder.is_dir() and visitor.is_guest else None
    return None


def _sign_ins() -> Path:
    return home() / "visitors" / ".sign-ins"


def _sign_in_file(cookie: str) -> Path:
    secret = owner_password() if cookie.startswith(f"{_OWNER_ID}.") else password()
    return _sign_ins() / hmac.new(cookie.encode(), secret.encode(), "sha256").hexdigest()


def _has_lapsed(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > IDLE_SECONDS


def _hashed(phrase: str, visitor: Visitor) -> str:
    """With the cost that scrypt's paper gives for interactive sign-ins."""
    return hashlib.scrypt(phrase.encode(), salt=visitor.id.encode(), n=2**14, r=8, p=1, dklen=32).hex()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


@cache
def _made_up_password() -> str:
    return secrets.token_urlsafe(12)
