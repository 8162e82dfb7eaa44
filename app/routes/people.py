"""Finding a user or an item, and all that is held about a user."""

from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import AfterValidator, BaseModel

from app.fields import Id, Limit
from app.guard import Call, needs, new_router
from app.routes.engagement import ServedList, described
from app.routes.entities import User
from app.routes.events import Event
from app.routes.ratings import Rating
from app.routes.suspects import Suspect
from penchant import attributes, limits, times
from penchant.roles import Role
from penchant.store import browsing, entities, lists, suspects, tables, tombstones

router = new_router("Search and personal data")

_ADMIN = needs(Role.ADMIN)
_Text = Annotated[
    str,
    AfterValidator(lambda text: attributes.check_text(text, limits.ID_LENGTH)),
    Query(description="An id, or a part of an id or of any attribute."),
]


class Match(BaseModel):
    id: str
    attributes: dict[str, Any]


class Matches(BaseModel):
    matches: list[Match]


class UserData(User):
    ratings: list[Rating]
    events: list[Event]
    lists: list[ServedList]
    suspect: Suspect | None


class Entry(BaseModel):
    item: str
    attributes: dict[str, Any]
    rating: float | None
    type: str | None
    timestamp: str | None


class History(User):
    history: list[Entry]


@router.get("/search", openapi_extra=_ADMIN)
def search(call: Call, of: Literal["users", "items"], q: _Text = "", limit: Limit = 10) -> Matches:
    """For an operator; it may scan them all."""
    with call.service.database.reading() as connection:
        found = browsing.search(connection, tables.metadata.tables[of], q, limit)
    return Matches(
        matches=[Match(id=row["external_id"], attributes=row["attributes"]) for row in found]
    )


@router.get("/history", openapi_extra=_ADMIN)
def get_history(call: Call, user: Id, limit: Limit = 100) -> History:
    """A user's latest ratings and events, newest first, with each item's attributes."""
    with call.service.database.reading() as connection:
        row = entities.get(connection, tables.users, user)
        found = browsing.latest_of(connection, row["id"], limit)
    history = [Entry(**each, timestamp=times.to_iso_if_timed(each["time"])) for each in found]
    return History(**row, history=history)


@router.get("/user-data/{user:id}", openapi_extra=_ADMIN)
async def get_user_data(call: Call, user: Id) -> UserData:
    """Everything that is held about a user."""

    def read() -> UserData:
        with call.service.database.reading() as connection:
            return UserData(
                **entities.get(connection, tables.users, user),
                ratings=list(
                    map(Rating.of, browsing.feedback_of(connection, user, tables.ratings))
                ),
                events=list(map(Event.of, browsing.feedback_of(connection, user, tables.events))),
                lists=described(call.service, connection, lists.of_user(connection, user)),
                suspect=next(map(Suspect.of, suspects.page(connection, 0, 1, user)), None),
            )

    await call.service.list_log.flush()
    return await call.service.slowly(read)


@router.delete("/tombstones/{user:id}", openapi_extra=_ADMIN, status_code=204)
async def delete_tombstone(call: Call, user: Id) -> None:
    """Let a user who was erased by mistake be imported again."""
    await call.service.write(lambda transaction: tombstones.lift(transaction, user))
