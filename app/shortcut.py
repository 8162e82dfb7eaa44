"""A short way to the commonest request: `GET /recommend/{user}`.

FastAPI's routing and validation take longer than ranking does. An address that is not plainly
valid goes the long way, and gets its error from the route or its guard.
"""

import re
import time
from contextlib import suppress
from functools import lru_cache
from urllib.parse import parse_qs

import orjson
from starlette.types import ASGIApp, Receive, Scope, Send

from app import guard, metrics, problems
from app.listing.answers import Wish, answer
from app.listing.controls import InQuery
from app.listing.subjects import PERSONAL
from app.live.service import Service
from penchant import limits

# U+FFFD is what bytes that were not UTF-8 have become.
_PLAIN_PATH = re.compile(f"/recommend/([^\0\ufffd]{{1,{limits.ID_LENGTH}}})")
_REPEATING = {name for name, repeats in guard.parameters_of(InQuery).items() if repeats}


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 200
        try:
            body = await _answer(scope)
        except problems.EXPECTED as error:
            response = problems.respond(error)
            status = response.status_code
            await response(scope, receive, send)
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
    service: Service = scope["state"]["service"]
    header = next((value for name, value in scope["headers"] if name == b"authorization"), b"")
    caller = await service.caller(header.decode("latin-1"))
    if (asked := _parsed(scope["query_string"])) is None:
        return None
    service.access.charge(caller)
    return orjson.dumps(await answer(service, caller, Wish(PERSONAL, asked, path[1])))


@lru_cache(maxsize=256)
def _parsed(query: bytes) -> InQuery | None:
    with suppress(ValueError):
        given = parse_qs(query.decode("ascii"), keep_blank_values=True, errors="strict")
        return InQuery.model_validate(
            {name: _value(name, values) for name, values in given.items()}
        )
    return None


def _value(name: str, values: list[str]) -> object:
    if name in _REPEATING:
        return values
    [only] = values
    return only
