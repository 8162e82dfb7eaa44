"""Every request gets an id and is timed. Those that an operator may look for are logged."""

import logging
import os
import re
import time
from collections.abc import Awaitable
from itertools import count

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import metrics, problems
from penchant.tracing import request_id

SLOW_SECONDS = 1.0
MOST_LINES_A_SECOND = 20  # of notable requests, since in an outage all are
ROUTE, IS_ADMINS = "penchant.route", "penchant.is_admins"  # what inner layers note in the scope
_HEADER, _FIT_FOR_A_LOG = b"x-request-id", re.compile(rb"[A-Za-z0-9_.-]{1,64}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

log = logging.getLogger(__name__)


class Observing:
    def __init__(self, app: ASGIApp, *, logs_all: bool) -> None:
        self._app, self._logs_all = app, logs_all
        self._numbers = count(int.from_bytes(os.urandom(7)))
        self._second, self._lines = 0, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, own_id = time.perf_counter(), 0, self._id_of(scope)
        request_id.set(own_id.decode())

        def sending(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (_HEADER, own_id)]
            return send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception as error:
            log.exception("A request failed")
            if not status:
                await problems.respond(error)(scope, receive, sending)
        if status:  # Or else the caller has left.
            self._record(scope, status, time.perf_counter() - started)

    def _id_of(self, scope: Scope) -> bytes:
        for name, value in scope["headers"]:
            if name == _HEADER and _FIT_FOR_A_LOG.fullmatch(value):
                return bytes(value)
        return b"%016x" % next(self._numbers)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route and never the path, which may name a user, and has no bound as a label.
        route = scope.get(ROUTE, "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        metrics.request_seconds(method, route, status).observe(seconds)
        is_notable = status >= 400 or seconds >= SLOW_SECONDS
        is_a_change = method != "GET" and status < 400 and IS_ADMINS in scope
        if self._logs_all or is_a_change or (is_notable and self._has_room()):
            about = {"method": method, "route": route, "status": status}
            level = logging.WARNING if status >= 500 else logging.INFO
            log.log(level, "Request", extra=about | {"ms": round(1000 * seconds, 1)})

    def _has_room(self) -> bool:
        second = int(time.monotonic())
        self._second, self._lines = second, 1 + self._lines * (second == self._second)
        return self._lines <= MOST_LINES_A_SECOND
