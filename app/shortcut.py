"""A short way to the commonest request: a plain `GET /recommend/{user}` with a good key.

FastAPI's routing and validation take longer than ranking does. This refuses nothing: whatever is
not plainly valid goes the long way, and gets its error from the route or its guard.
"""

import re
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from app import metrics, problems
from app.routes import lists
from penchant import limits
from penchant.errors import Unavailable

# U+FFFD is what bytes that were not UTF-8 have become.
_PLAIN_PATH = re.compile(f"/recommend/([^\0\ufffd]{{1,{limits.ID_LENGTH}}})")
_LENGTHS = {b"k=%d" % k: k for k in range(1, limits.LIST_LENGTH + 1)} | {b"": lists.USUAL_LENGTH}


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 200
        try:
            body = await _answer(scope)
        except Unavailable as error:
            status = 503
            await problems.respond(error)(scope, receive, send)
        else:
            if body is None:
                await self._app(scope, receive, send)
                return
            headers = [
                (b"content-type", b"application/json"),
                (b"content-length", b"%d" % len(body)),
            ]
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": body})
        seconds = time.perf_counter() - started
        metrics.request_seconds("GET", "/recommend/{user}", status).observe(seconds)


async def _answer(scope: Scope) -> bytes | None:
    if scope.get("method") != "GET" or not (path := _PLAIN_PATH.fullmatch(scope["path"])):
        return None
    k, service = _LENGTHS.get(scope["query_string"]), scope["state"]["service"]
    header = next((value for name, value in scope["headers"] if name == b"authorization"), b"")
    if k is None or await service.role_of(header.decode("latin-1")) is None:
        return None
    return await lists.list_as_json(service, path[1], k)
