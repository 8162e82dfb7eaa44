"""`POST /ratings` and `POST /events` with a key: one row, or ratings that are all alike."""

from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from app.fields import Accepted, check_id, check_moment
from app.live.writer import Writer
from app.routes.events import NewEvent, saving_events
from app.routes.ratings import NewRating, saving_ratings
from app.shortcuts.incoming import Incoming
from penchant import limits, times
from penchant.arrays import Longs
from penchant.feedback import IdColumn, NewRatings
from penchant.roles import Role
from penchant.store import ratings

ROUTES: dict[str, tuple[Any, Any]] = {
    "/ratings": (NewRating, saving_ratings),
    "/events": (NewEvent, saving_events),
}
_ONE_ACCEPTED = ratings.Outcome(1)


async def store_feedback(request: Incoming) -> bytes | None:
    caller, length = await request.caller(), request.header(b"content-length")
    is_plain = (
        length.isdecimal()
        and int(length) <= limits.BODY_BYTES
        and not request.scope["query_string"]
    )
    if caller.token or not caller.role.includes(Role.WRITE) or not is_plain:
        return None
    if (
        writing := _begin(request.service.write, request.scope["path"], await request.body())
    ) is None:
        return None
    if (outcome := await writing) == _ONE_ACCEPTED:
        return b'{"accepted":1}'
    return Accepted.of(outcome).model_dump_json(exclude_defaults=True).encode()


def _begin(write: Writer, route: str, body: bytes) -> Awaitable[ratings.Outcome] | None:
    model, saving = ROUTES[route]
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        rows = given if isinstance(given := orjson.loads(body), list) else [given]
        if len(rows) == 1:
            return write.row(saving, model.model_validate(rows[0]))
        if model is NewRating and len(rows) <= limits.BATCH_ROWS:
            return write(partial(ratings.save, new=_by_column(rows)))
    return None


def _by_column(rows: list[Any]) -> NewRatings:
    """It raises unless every row has a user, an item and a rating; and all or none a timestamp."""
    is_timed = "timestamp" in rows[0]
    if set(map(len, rows)) != {3 + is_timed}:
        raise ValueError
    users, items = (_ids(_column(rows, name, str, int)) for name in ("user", "item"))
    values = np.array(_column(rows, "rating", int, float), np.float64)
    if not is_timed:
        return NewRatings(users, items, values, np.full(len(rows), times.now()))
    return NewRatings(users, items, values, _moments(_column(rows, "timestamp", int, float, str)))


def _column(rows: list[Any], name: str, *kinds: type) -> list[Any]:
    cells = list(map(itemgetter(name), rows))
    if not set(map(type, cells)) <= set(kinds):
        raise TypeError
    return cells


def _ids(cells: list[Any]) -> IdColumn:
    given = IdColumn.of(cells)
    checked = IdColumn.of(map(check_id, given.distinct))  # 7 and "7" become one.
    return IdColumn(checked.distinct, checked.codes[given.codes])


def _moments(cells: list[Any]) -> Longs:
    if set(map(type, cells)) == {int}:
        seconds = np.array(cells, np.int64)
        ends = int(seconds.min()), int(seconds.max())
        if all(check_moment(each) == each * times.SECOND for each in ends):
            return seconds * times.SECOND
    return np.array(list(map(check_moment, cells)), np.int64)
