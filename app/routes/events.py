"""Events in, and back out."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
import orjson
from fastapi import Query
from pydantic import BaseModel, Field, PlainValidator, model_validator

from app import browsers, fields
from app.fields import Accepted, Cursor, Id, Limit, Moment, Strict
from app.guard import Call, needs, new_router
from penchant import limits, times
from penchant.errors import InvalidInput, quoted, row_place
from penchant.events import (
    GUEST,
    GUEST_SESSION_LENGTH,
    NewEvents,
    check_context,
    context_as_json,
    keys_of_ids,
)
from penchant.feedback import IdColumn
from penchant.roles import Role
from penchant.settings import EventType
from penchant.store import events
from penchant.store.ratings import Outcome
from penchant.store.transaction import Transaction

router = new_router("Events")

Context = Annotated[
    dict[str, str],
    PlainValidator(check_context, json_schema_input_type=dict[str, str | float | bool | None]),
]
TypeFilter = Annotated[EventType | None, Query()]


class NewEvent(Strict):
    user: Id | None = None
    item: Id
    type: EventType
    timestamp: Moment | None = None
    value: float | None = Field(
        default=None,
        ge=-limits.RATING_SIZE,
        le=limits.RATING_SIZE,
        description="A quantity, 1 by default. Zero or less, as in a return, is never praise.",
    )
    id: Id | None = Field(default=None, description="Makes it safe to send the event again.")
    session: Id | None = Field(default=None, description="Stands in for a missing user.")
    context: Context | None = None
    recommendation: Id | None = Field(default=None, description="The `id` of a list.")

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.user is None and not 0 < len(self.session or "") <= GUEST_SESSION_LENGTH:
            raise ValueError(
                f"needs a user, or a session of up to {GUEST_SESSION_LENGTH} characters"
            )
        return self


class Event(BaseModel):
    user: str
    item: str
    type: str
    timestamp: str | None
    value: float
    id: str | None
    session: str | None
    context: dict[str, str] | None
    recommendation: str | None

    @classmethod
    def of(cls, row: dict[str, Any]) -> Self:
        context = row["context"] and orjson.loads(row["context"])
        moment = times.to_iso_if_timed(row["time"])
        return cls.model_validate(
            row | {"timestamp": moment, "id": row["event_id"], "context": context}
        )


class EventPage(BaseModel):
    events: list[Event]
    next: str | None


_WRITE = needs(Role.WRITE, tokens=True)
_EXAMPLE = [
    {"user": "ada", "item": "alien", "type": "view", "context": {"device": "phone"}},
    {"session": "order-17", "item": "alien", "type": "purchase", "value": 2, "id": "line-1"},
]
NewEventRows = Annotated[list[NewEvent], *fields.rows_of(NewEvent, _EXAMPLE)]


def saving_events(rows: list[NewEvent]) -> Callable[[Transaction], Outcome]:
    now = times.now()
    texts = {
        "event_id": [row.id for row in rows],
        "session": [row.session for row in rows],
        "context": [context_as_json(row.context) for row in rows],
        "recommendation": [row.recommendation for row in rows],
    }
    new = NewEvents(
        IdColumn.of(row.user or f"{GUEST}{row.session}" for row in rows),
        IdColumn.of(row.item for row in rows),
        IdColumn.of(row.type for row in rows),
        keys_of_ids(texts["event_id"]),
        np.array([1 if row.value is None else row.value for row in rows], np.float64),
        np.array([now if row.timestamp is None else row.timestamp for row in rows], np.int64),
        {name: column for name, column in texts.items() if any(column)},
    )
    return partial(events.save, new=new)


@router.post("/events", openapi_extra=_WRITE, response_model_exclude_defaults=True)
async def post_events(call: Call, rows: NewEventRows) -> Accepted:
    """Store events. One with an `id` is stored once for its user, item and type."""
    for index, row in enumerate(rows if call.caller.token else ()):
        browsers.check_event_type(call, row.type, row_place(index, "type"))
    return Accepted.of(await browsers.write_feedback(call, rows, saving_events(rows)))


def _known(call: Call, name: str | None) -> str | None:
    settings = call.service.settings
    if name is not None and name not in settings.event_weights:
        raise InvalidInput(f"type: {quoted(name)} {settings.unknown_event_type}.")
    return name


@router.delete("/events", openapi_extra=_WRITE, status_code=204)
async def delete_events(
    call: Call, user: Id, item: Id, type: TypeFilter = None, id: Id | None = None
) -> None:
    """Remove a user's events on an item: all of them, or those with this `type` or `id`."""
    call.caller.require_user(user)
    browsers.check_event_type(call, type)
    which = events.Which(user, item, _known(call, type), id)
    await call.service.write(lambda transaction: events.remove(transaction, which))


@router.get("/events", openapi_extra=_WRITE)
def list_events(
    call: Call,
    user: Id | None = None,
    item: Id | None = None,
    type: TypeFilter = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> EventPage:
    """Page through events, as they arrived. Without `user` this needs the admin role."""
    if user is None:
        call.caller.require(Role.ADMIN)
    call.caller.require_user(user)
    after_user, after_arrival = fields.from_cursor(cursor, fields.LARGEST_NUMBER, 2**63 - 1)
    with call.service.database.reading() as connection:
        which = events.Which(user, item, _known(call, type))
        found = events.page(
            connection,
            which,
            (after_user, after_arrival),
            limit + 1,
            with_hidden=not call.caller.token,
        )
    page = found[:limit]
    return EventPage(
        events=[Event.of(row) for row in page],
        next=fields.to_cursor(page[-1]["user_id"], page[-1]["arrival"]) if found[limit:] else None,
    )
