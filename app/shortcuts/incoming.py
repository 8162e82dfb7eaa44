"""A request as a shortcut sees it. One that goes the long way after all can be read again."""

from collections.abc import Awaitable

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from app.live.access import Caller
from app.live.service import Service


class Incoming:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope, self._receive = scope, receive
        self.service: Service = scope["state"]["service"]
        self._body: bytes | None = None

    def header(self, wanted: bytes) -> str:
        for name, value in self.scope["headers"]:
            if name == wanted:
                return str(value, "latin-1")
        return ""

    def caller(self) -> Awaitable[Caller]:
        return self.service.caller(self.header(b"authorization"))

    async def body(self) -> bytes:
        pieces = []
        while True:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            pieces.append(message.get("body", b""))
            if not message.get("more_body"):
                self._body = b"".join(pieces)
                return self._body

    async def receive_again(self) -> Message:
        if self._body is None:
            return await self._receive()
        body, self._body = self._body, None
        return {"type": "http.request", "body": body}
