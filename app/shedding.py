"""Past saturation, refusing at once is kinder than a queue that only grows."""

import asyncio
from contextlib import nullcontext

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import metrics, problems
from penchant import limits

_ALWAYS_ANSWERED = {"/health", "/ready", "/metrics"}
_STREAMED = "/imports"  # Its body passes through memory a piece at a time.
_BUSY = HTTPException(503, "The service is overloaded; try again.", {"Retry-After": "1"})


class Shedding:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._refusal = app, problems.respond(_BUSY)
        self._at_work = self._just_answered = self._body_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _ALWAYS_ANSWERED:
            await self._app(scope, receive, send)
        elif self._at_work + self._just_answered >= limits.REQUESTS_AT_ONCE:
            await self._refuse(scope, receive, send)
        else:
            self._at_work += 1
            try:
                is_held = scope["method"] != "GET" and scope["path"] != _STREAMED
                await (self._with_body if is_held else self._app)(scope, receive, send)
            finally:
                # Most requests run to their end without a pause, while the rest wait in the event
                # loop's queue. So each counts until all that were queued with it have had a turn.
                if not self._just_answered:
                    asyncio.get_running_loop().call_soon(self._end_turn)
                self._at_work, self._just_answered = self._at_work - 1, self._just_answered + 1

    def _end_turn(self) -> None:
        self._just_answered = 0

    async def _refuse(self, scope: Scope, receive: Receive, send: Send) -> None:
        metrics.SHED_REQUESTS.inc()
        headers = list(self._refusal.raw_headers)  # Outer layers add to them.
        await send({"type": "http.response.start", "status": 503, "headers": headers})
        await send({"type": "http.response.body", "body": self._refusal.body})

    async def _with_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        own_bytes, deadline = 0, asyncio.get_running_loop().time() + limits.BODY_SECONDS

        async def counting() -> Message:
            nonlocal own_bytes
            self._at_work -= 1  # A slow sender must not hold a place.
            try:
                async with asyncio.timeout_at(deadline) if own_bytes else nullcontext():
                    message = await receive()
            except TimeoutError:
                raise HTTPException(
                    408, f"A body must arrive within {limits.BODY_SECONDS} s."
                ) from None
            finally:
                self._at_work += 1
            size = len(message.get("body", b""))
            own_bytes, self._body_bytes = own_bytes + size, self._body_bytes + size
            if own_bytes > limits.TOKEN_BODY_BYTES and self._body_bytes > limits.BODY_BYTES_AT_ONCE:
                metrics.SHED_REQUESTS.inc()
                raise HTTPException(_BUSY.status_code, _BUSY.detail, _BUSY.headers)
            return message

        try:
            await self._app(scope, counting, send)
        finally:
            self._body_bytes -= own_bytes
