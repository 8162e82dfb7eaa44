"""What every request goes through first: freshness, its key, and the limits on its size."""

import json
import time
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor

from app import metrics, problems
from app.live.service import Service
from penchant import limits
from penchant.errors import InvalidInput, quoted
from penchant.roles import Role

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class _IdConvertor(PathConvertor):
    regex = r"[\s\S]+"  # An id may hold a slash or a line break.


register_url_convertor("id", _IdConvertor())


class Call(Request):
    """A request to this service."""

    role: Role

    @property
    def service(self) -> Service:
        service: Service = self.scope["state"]["service"]
        return service

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise HTTPException(403, f"This needs the {role} role, and the key has {self.role}.")

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._refuse_over_limit(int(self.headers.get("content-length", 0)))
            received = bytearray()
            async for piece in self.stream():
                received += piece
                self._refuse_over_limit(len(received))
            self._body = bytes(received)
        return self._body

    async def json(self) -> Any:
        # This parser lets NaN and lone surrogates through, so that validation can name the field.
        try:
            return json.loads(await self.body())
        except RecursionError:
            raise HTTPException(422, "The body is nested too deeply.") from None
        except ValueError as error:
            raise HTTPException(422, f"The body is not valid JSON: {error}.") from None

    @staticmethod
    def _refuse_over_limit(size: int) -> None:
        if size > limits.BODY_BYTES:
            raise HTTPException(413, f"A body may have {limits.BODY_BYTES // 2**20} MB at most.")


def needs(role: Role | None) -> dict[str, Any]:
    """A route's `openapi_extra`. The guard enforces exactly what the documentation says."""
    return {"x-role": role or "none", "security": [{"key": []}] if role else []}


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=GuardedRoute, strict_content_type=False)


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        declared = (self.openapi_extra or {})["x-role"]
        role = None if declared == "none" else Role(declared)
        parameters = {each.alias for each in self.dependant.query_params}
        method, route, takes_body = (
            "".join(self.methods or ()),
            self.path_format,
            self.body_field is not None,
        )

        async def guarded(request: Request) -> Response:
            started = time.perf_counter()
            if takes_body:  # Bodies are JSON whatever they claim; `curl -d` says "form".
                headers = request.scope["headers"]
                request.scope["headers"] = [each for each in headers if each[0] != b"content-type"]
            call, status = Call(request.scope, request.receive), 500
            try:
                try:
                    if role:
                        await _authorize(call, role)
                    _check_address(call, parameters)
                    response = await handler(call)
                except problems.EXPECTED as error:
                    response = problems.respond(error)
                status = response.status_code
                return response
            finally:
                seconds = time.perf_counter() - started
                metrics.request_seconds(method, route, status).observe(seconds)

        return guarded


async def _authorize(call: Call, role: Role) -> None:
    authorization = call.headers.get("authorization", "")
    if (granted := await call.service.role_of(authorization)) is None:
        advice = "send a valid one as the header `Authorization: Bearer KEY`"
        problem = "is unknown or revoked" if authorization else "is missing"
        raise HTTPException(401, f"The key {problem}; {advice}.", {"WWW-Authenticate": "Bearer"})
    call.role = granted
    call.require(role)


def _check_address(call: Call, parameters: set[str]) -> None:
    query = call.scope["query_string"]
    try:  # Decoded leniently, different bytes would all become one id.
        unquote_to_bytes(call.scope["raw_path"] + b"?" + query).decode()
    except UnicodeDecodeError:
        raise InvalidInput("The path and query must be percent-encoded UTF-8.") from None
    if query and (unknown := call.query_params.keys() - parameters):
        known = ", ".join(sorted(parameters)) or "none"
        raise InvalidInput(f"{quoted(min(unknown))} is not a query parameter; known: {known}.")
