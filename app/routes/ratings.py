"""Ratings in, and back out."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field

from app import browsers, fields
from app.fields import Accepted, Cursor, Id, Limit, Moment, Strict
from app.guard import Call, needs, new_router
from penchant import times
from penchant.feedback import IdColumn, NewRatings
from penchant.roles import Role
from penchant.store import ratings
from penchant.store.transaction import Transaction

router = new_router("Ratings")


class NewRating(Strict):
    user: Id
    item: Id
    rating: float
    timestamp: Moment | None = None
    recommendation: Id | None = Field(default=None, description="The `id` of a list.")


class Rating(BaseModel):
    user: str
    item: str
    rating: float
    timestamp: str | None
    recommendation: str | None = Field(default=None, description="Only if one was given.")

    @classmethod
    def of(cls, row: dict[str, Any]) -> Self:
        return cls.model_validate(row | {"timestamp": times.to_iso_if_timed(row["time"])})


class RatingPage(BaseModel):
    ratings: list[Rating]
    next: str | None


_WRITE = needs(Role.WRITE, tokens=True)
_EXAMPLE = [
    {"user": "ada", "item": "alien", "rating": 5},
    {"user": "ada", "item": "amelie", "rating": 2, "timestamp": "2026-03-01T20:15:00Z"},
]
NewRatingRows = Annotated[list[NewRating], *fields.rows_of(NewRating, _EXAMPLE)]


def saving_ratings(rows: list[NewRating]) -> Callable[[Transaction], ratings.Outcome]:
    now = times.now()
    new = NewRatings(
        IdColumn.of(row.user for row in rows),
        IdColumn.of(row.item for row in rows),
        np.array([row.rating for row in rows], np.float64),
        np.array([now if row.timestamp is None else row.timestamp for row in rows], np.int64),
    )
    return partial(ratings.save, new=new, recommendations=[row.recommendation for row in rows])


@router.post("/ratings", openapi_extra=_WRITE, response_model_exclude_defaults=True)
async def post_ratings(call: Call, rows: NewRatingRows) -> Accepted:
    """Store ratings. A user has one rating of an item, and the latest wins."""
    return Accepted.of(await browsers.write_feedback(call, rows, saving_ratings(rows)))


@router.delete("/ratings", openapi_extra=_WRITE, status_code=204)
async def delete_rating(call: Call, user: Id, item: Id) -> None:
    """Remove one rating, if it exists."""
    call.caller.require_user(user)
    await call.service.write(lambda transaction: ratings.remove(transaction, user=user, item=item))


@router.get("/ratings", openapi_extra=_WRITE, response_model_exclude_defaults=True)
def list_ratings(
    call: Call,
    user: Id | None = None,
    item: Id | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> RatingPage:
    """Page through ratings. Without `user` this needs the admin role."""
    if user is None:
        call.caller.require(Role.ADMIN)
    call.caller.require_user(user)
    after_user, after_item = fields.from_cursor(cursor, *[fields.LARGEST_NUMBER] * 2)
    with call.service.database.reading() as connection:
        found = ratings.page(
            connection,
            user,
            item,
            (after_user, after_item),
            limit + 1,
            with_hidden=not call.caller.token,
        )
    page = found[:limit]
    return RatingPage(
        ratings=[Rating.of(row._asdict()) for row in page],
        next=fields.to_cursor(page[-1].user_id, page[-1].item_id) if found[limit:] else None,
    )
