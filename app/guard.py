"""What every request goes through first: freshness, its key, and the limits on its size."""

import json
from collections.abc import Callable, Coroutine
from typing import Any, get_origin
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.convertors import PathConvertor, register_url_convertor

from app import observing, problems
from app.live.access import Caller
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

    caller: Caller

    @property
    def service(self) -> Service:
        service: Service = self.scope["state"]["service"]
        return service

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
            if not hasattr(self, "_json"):
                self._json = json.loads(await self.body())
            return self._json
        except RecursionError:
            raise HTTPException(422, "The body is nested too deeply.") from None
        except ValueError as error:
            raise HTTPException(422, f"The body is not valid JSON: {error}.") from None

    def refuse_other_sites(self) -> None:
        """Browsers say where a request comes from; over plain HTTP, only by its origin."""
        site, origin = self.headers.get("sec-fetch-site"), self.headers.get("origin")
        is_own_origin = not origin or origin.partition("://")[2] == self.headers.get("host")
        if not (site == "same-origin" if site else is_own_origin):
            raise HTTPException(403, "Only the dashboard's own pages may make this request.")

    def _refuse_over_limit(self, size: int) -> None:
        if self.caller.token and size > limits.TOKEN_BODY_BYTES:
            raise HTTPException(
                413, f"A token may send {limits.TOKEN_BODY_BYTES // 2**10} KB at once."
            )
        if size > limits.BODY_BYTES:
            raise HTTPException(413, f"A body may have {limits.BODY_BYTES // 2**20} MB at most.")


def needs(role: Role | None, *, tokens: bool = False, in_outage: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`. The guard enforces exactly what the documentation says.

    With `in_outage`, the keys last seen stand while the database is down.
    """
    needed: dict[str, Any] = {
        "x-role": role or "none",
        "x-tokens": tokens,
        "security": [{"key": []}] if role else [],
    }
    return needed | ({"x-in-outage": True} if in_outage else {})


def parameters_of(query: type[BaseModel]) -> dict[str, bool]:
    """Each parameter's name, and whether it may repeat."""
    fields = query.model_fields.items()
    return {name: get_origin(field.annotation) in (list, frozenset) for name, field in fields}


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=GuardedRoute, strict_content_type=False)


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        needed, parameters = self.openapi_extra or {}, self._parameters()

        async def guarded(request: Request) -> Response:
            request.scope[observing.ROUTE] = self.path_format
            if self.body_field:  # Bodies are JSON whatever they claim; `curl -d` says "form".
                headers = request.scope["headers"]
                request.scope["headers"] = [each for each in headers if each[0] != b"content-type"]
            call = Call(request.scope, request.receive)
            try:
                if needed["x-role"] != "none":
                    await _authorize(call, needed)
                _check_address(call, parameters)
                return await handler(call)
            except problems.EXPECTED as error:
                return problems.respond(error)

        return guarded

    def _parameters(self) -> dict[str, bool]:
        kinds = [each.field_info.annotation for each in self.dependant.query_params]
        if len(kinds) == 1 and isinstance(kind := kinds[0], type) and issubclass(kind, BaseModel):
            return parameters_of(kind)
        return {each.alias: False for each in self.dependant.query_params}


async def _authorize(call: Call, needed: dict[str, Any]) -> None:
    authorization, role = call.headers.get("authorization", ""), Role(needed["x-role"])
    call.caller = await call.service.caller(authorization, in_outage="x-in-outage" in needed)
    call.service.access.charge(call.caller)
    if call.caller.token and not needed["x-tokens"]:
        raise HTTPException(403, "This needs a key; a token is for its user's lists and feedback.")
    if call.caller.is_session:
        call.refuse_other_sites()
    call.caller.require(role)
    if role is Role.ADMIN:
        call.scope[observing.IS_ADMINS] = True


def _check_address(call: Call, parameters: dict[str, bool]) -> None:
    query = call.scope["query_string"]
    try:  # Decoded leniently, different bytes would all become one id.
        unquote_to_bytes(call.scope["raw_path"] + b"?" + query).decode()
    except UnicodeDecodeError:
        raise InvalidInput("The path and query must be percent-encoded UTF-8.") from None
    if query and (unknown := call.query_params.keys() - parameters):
        known = ", ".join(sorted(parameters)) or "none"
        raise InvalidInput(f"{quoted(min(unknown))} is not a query parameter; known: {known}.")
    for name, may_repeat in parameters.items() if query else ():
        if not may_repeat and len(call.query_params.getlist(name)) > 1:
            raise InvalidInput(f"{name}: is given more than once.")
