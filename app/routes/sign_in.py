"""What a backend calls when someone arrives or signs in: tokens, and merges."""

import math
import time
from typing import Annotated, Self

from fastapi import Body
from pydantic import BaseModel, Field, model_validator

from app import fields
from app.fields import Accepted, Id, Strict
from app.guard import Call, needs, new_router
from penchant import limits, times
from penchant.roles import Role
from penchant.store import ids, keys, merges
from penchant.store.transaction import Transaction

router = new_router("Browsers and sign-in")


class NewToken(Strict):
    user: Id
    ttl: int = Field(default=3600, ge=1, le=limits.TOKEN_SECONDS, description="In seconds.")


class IssuedToken(BaseModel):
    token: str
    expires_at: str


class Merge(Strict):
    source: Id = Field(alias="from")
    into: Id

    @model_validator(mode="after")
    def _names_two(self) -> Self:
        if self.source == self.into:
            raise ValueError("`from` and `into` are the same user")
        return self


Merges = Annotated[list[Merge], *fields.rows_of(Merge, {"from": "visitor-81", "into": "ada"})]


@router.post("/tokens", openapi_extra=needs(Role.WRITE))
async def post_token(
    call: Call, wanted: Annotated[NewToken, Body(examples=[{"user": "ada"}])]
) -> IssuedToken:
    """A token for one user's browser. It ends with its time, this key, or that user."""
    user_id = await call.service.write(lambda transaction: ids.of_user(transaction, wanted.user))
    expiry = math.ceil(time.time()) + wanted.ttl
    token = call.service.access.issue(call.caller, wanted.user, user_id, expiry)
    return IssuedToken(token=token, expires_at=times.to_iso(expiry * times.SECOND))


@router.post("/secret/rotate", openapi_extra=needs(Role.ADMIN), status_code=204)
async def rotate_secret(call: Call) -> None:
    """Replace the secret that signs tokens and cursors. All of them stop working at once."""
    await call.service.write(keys.rotate_secret)


@router.post("/merges", openapi_extra=needs(Role.WRITE), response_model_exclude_defaults=True)
async def post_merges(call: Call, rows: Merges) -> Accepted:
    """Move a user's ratings, events and attributes to another, and delete the first.

    An unknown `from` counts as `dropped`, so a merge is safe to repeat.
    """

    def merge_all(transaction: Transaction) -> int:
        return sum(merges.merge(transaction, row.source, row.into) for row in rows)

    await call.service.list_log.flush()
    merged = await call.service.write(merge_all)
    return Accepted(accepted=merged, dropped=len(rows) - merged)
