"""A download or a picture is served only to a visitor whose page was given its address."""

from collections import defaultdict
from collections.abc import Iterator

from google.protobuf.message import Message as Proto
from starlette.datastructures import MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from dashboard.shared.visitors import Visitor

_MEDIA = "/media/"


class OwnDownloads:
    """Streamlit serves these to anybody who knows the address. Watching what each page is sent covers every widget.

    It goes behind the Gate, which names the visitor.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.offered: defaultdict[Visitor, set[str]] = defaultdict(set)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def note_addresses(message: Message) -> None:
            if _MEDIA.encode() in (content := message.get("bytes") or b""):
                self.offered[scope["user"]].update(_addresses(ForwardMsg.FromString(content)))
            await send(message)

        async def forbid_keeping(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
            await send(message)

        if scope["type"] == "websocket":
            await self.app(scope, receive, note_addresses)
        elif _MEDIA not in scope.get("path", "") or scope["path"].startswith("/static/"):
            await self.app(scope, receive, send)
        elif scope["path"] in self.offered[scope["user"]]:
            await self.app(scope, receive, forbid_keeping)
        else:
            await PlainTextResponse("File not found", 404)(scope, receive, send)


def _addresses(proto: Proto) -> Iterator[str]:
    """From fields for addresses alone, since a visitor could type somebody else's into a run's name."""
    for field, value in proto.ListFields():
        if field.name == "url" and isinstance(value, str) and value.startswith(_MEDIA):
            yield value
        elif field.message_type:
            for part in [value] if isinstance(value, Proto) else value:
                if isinstance(part, Proto):
                    yield from _addresses(part)
