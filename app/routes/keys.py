"""API keys, and the dashboard's sessions."""

import math
import time
from typing import Annotated

from fastapi import Body, HTTPException
from pydantic import AfterValidator, BaseModel, Field

from app.fields import Strict
from app.guard import Call, needs, new_router
from app.routes.sign_in import IssuedToken
from app.routes.training import IsoTime, Number
from penchant import attributes, limits, times
from penchant.roles import Role
from penchant.store import keys

router = new_router("Keys")

_ADMIN = needs(Role.ADMIN)
_Name = Annotated[
    str, AfterValidator(lambda name: attributes.check_text(name, limits.KEY_NAME_LENGTH))
]


class NewKey(Strict):
    role: Role = Field(strict=False)
    name: _Name = ""


class Key(BaseModel):
    id: int
    name: str
    role: Role
    created_at: IsoTime


class Keys(BaseModel):
    keys: list[Key]


class CreatedKey(NewKey):
    id: int
    key: str = Field(description="It cannot be shown again.")


@router.get("/keys", openapi_extra=_ADMIN)
def list_keys(call: Call) -> Keys:
    """Those in force, but for one that the environment gives."""
    with call.service.database.reading() as connection:
        return Keys(keys=[Key(**each._asdict()) for each in keys.listed(connection)])


@router.post("/keys", openapi_extra=_ADMIN)
async def post_key(
    call: Call, wanted: Annotated[NewKey, Body(examples=[{"role": "read", "name": "shop"}])]
) -> CreatedKey:
    secret = keys.new_secret()
    number = await call.service.write(
        lambda transaction: keys.add(transaction, secret, wanted.role, wanted.name)
    )
    return CreatedKey(**wanted.model_dump(), id=number, key=secret)


@router.delete("/keys/{id}", openapi_extra=_ADMIN, status_code=204)
async def delete_key(call: Call, id: Number) -> None:
    """Revoke a key, with its tokens and sessions."""
    await call.service.write(lambda transaction: keys.revoke(transaction, id))


@router.post("/sessions", openapi_extra=_ADMIN)
async def post_session(call: Call) -> IssuedToken:
    """For the dashboard, so that no browser keeps a key. Other sites' pages cannot use it."""
    call.refuse_other_sites()
    if call.caller.is_session:
        raise HTTPException(403, "Signing in needs a key.")
    expiry = math.ceil(time.time()) + limits.SESSION_SECONDS
    token = call.service.access.open_session(call.caller, expiry)
    return IssuedToken(token=token, expires_at=times.to_iso(expiry * times.SECOND))
