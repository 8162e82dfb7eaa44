"""Short ways to the commonest requests: a user's list, and ratings and events from a server.

FastAPI's routing and validation take longer than their work does. A request that is not plainly
valid goes the long way, and gets its error from the route or its guard.
"""

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from app import observing, problems
from app.shortcuts import reading, writing
from app.shortcuts.incoming import Incoming


class Shortcuts:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), scope.get("path", "")
        if method == "GET" and path.startswith(reading.PREFIX):
            route, answer = reading.ROUTE, reading.list_for_user
        elif method == "POST" and path in writing.ROUTES:
            route, answer = path, writing.store_feedback
        else:
            await self._app(scope, receive, send)
            return
        scope[observing.ROUTE], request = route, Incoming(scope, receive)
        try:
            body = await answer(request)
        except ClientDisconnect:
            return
        except problems.EXPECTED as error:
            await problems.respond(error)(scope, receive, send)
            return
        if body is None:
            await self._app(scope, request.receive_again, send)
            return
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})
