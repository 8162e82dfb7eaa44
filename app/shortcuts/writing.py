"""`POST /ratings` and `POST /events` with a key: one row, or rows that are all alike."""

from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import orjson

from app.fields import Accepted
from app.live.writer import Writer
from app.routes.events import NewEvent, saving_events
from app.routes.ratings import NewRating, saving_ratings
from app.shortcuts import columns
from app.shortcuts.incoming import Incoming
from penchant import limits
from penchant.roles import Role
from penchant.store import ratings

ROUTES: dict[str, tuple[Any, Any, Any]] = {
    "/ratings": (NewRating, saving_ratings, columns.saving_ratings),
    "/events": (NewEvent, saving_events, columns.saving_events),
}
_ONE_ACCEPTED = ratings.Outcome(1)


async def store_feedback(request: Incoming) -> bytes | None:
    caller, length = await request.caller(), request.header(b"content-length")
    is_plain = (
        length.isdecimal()
        and int(length) <= limits.BODY_BYTES
        and not request.scope["query_string"]
    )
    if caller.token or caller.is_session or not caller.role.includes(Role.WRITE) or not is_plain:
        return None
    if (
        writing := _begin(request.service.write, request.scope["path"], await request.body())
    ) is None:
        return None
    if (outcome := await writing) == _ONE_ACCEPTED:
        return b'{"accepted":1}'
    return Accepted.of(outcome).model_dump_json(exclude_defaults=True).encode()


def _begin(write: Writer, route: str, body: bytes) -> Awaitable[ratings.Outcome] | None:
    model, saving, saving_columns = ROUTES[route]
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        rows = given if isinstance(given := orjson.loads(body), list) else [given]
        if len(rows) == 1:
            return write.row(saving, model.model_validate(rows[0]))
        if len(rows) <= limits.BATCH_ROWS:
            return write(saving_columns(columns.Columns(rows)))
    return None
