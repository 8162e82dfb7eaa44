"""Every error as an RFC 9457 problem document."""

import logging
import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from penchant.errors import Conflict, DiskFull, InvalidInput, InvalidRow, NotFound, Unavailable

MEDIA_TYPE = "application/problem+json"
_STATUSES = {InvalidInput: 422, NotFound: 404, Conflict: 409}
_MOST_NAMED = 5
_PLAINER = {
    "extra_forbidden": "is not a known field",
    "missing": "is required",
    "model_attributes_type": "must be an object, with the fields that /docs lists",
    "string_pattern_mismatch": "must be a name of up to 64 ASCII letters, digits, _, - and .",
}
EXPECTED: tuple[type[Exception], ...] = (
    HTTPException,
    RequestValidationError,
    Unavailable,
    *_STATUSES,
)

log = logging.getLogger(__name__)
_outage_logged_at = -float("inf")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def install(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> Response:
        return respond(error)

    for kind in EXPECTED:
        app.add_exception_handler(kind, handle)


def respond(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _document(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return _document(422, "; ".join(map(_describe, error.errors()[:_MOST_NAMED])))
    if isinstance(error, Unavailable):
        _log_outage(error)  # Where the database lives is no business of a caller's.
        problem = "'s disk is full" if isinstance(error, DiskFull) else " is unavailable"
        return _document(503, f"The database{problem}; try again.", {"Retry-After": "1"})
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return _document(status, str(error))
    return _document(500, "The service failed; its log has the cause.")


def _document(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # A refused field's name is echoed, and may itself be too long or not text at all.
    printable = detail[:1000].encode(errors="backslashreplace").decode()
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    return Response(orjson.dumps(problem.model_dump()), status, headers, MEDIA_TYPE)


def _describe(error: Mapping[str, Any]) -> str:
    problem = _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    source, *path = (step for step in error["loc"] if step != "[key]")
    if path and isinstance(path[0], int):
        return str(InvalidRow(path[0], ".".join(map(str, path[1:])) or "the object", problem))
    return f"{'.'.join(map(str, path)) or source}: {problem}"


def _log_outage(error: Unavailable) -> None:
    global _outage_logged_at
    if time.monotonic() - _outage_logged_at > 5:
        _outage_logged_at = time.monotonic()
        log.warning("%s", error)
