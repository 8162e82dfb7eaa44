"""Users and items, with their attributes."""

from typing import Annotated, Any

from fastapi import Body
from pydantic import BaseModel, Field

from app import fields
from app.fields import Accepted, Attributes, Cursor, Id, Limit, Strict
from app.guard import Call, needs, new_router
from penchant.attributes import AttributeType, Description
from penchant.errors import NotFound, quoted
from penchant.roles import Role
from penchant.store import attribute_types, entities, erasure
from penchant.store.tables import Table, items, users

router = new_router("Users and items")


class UserChange(Strict):
    attributes: Attributes = Field({}, description="Merged by key; `null` removes one.")


class ItemChange(UserChange):
    hidden: bool | None = Field(None, description="A hidden item is in no list.")


class NewUser(UserChange):
    user: Id


class NewItem(ItemChange):
    item: Id


class User(BaseModel):
    user: str = Field(validation_alias="external_id")
    attributes: dict[str, Any]


class Item(BaseModel):
    item: str = Field(validation_alias="external_id")
    attributes: dict[str, Any]
    hidden: bool


class UserPage(BaseModel):
    users: list[User]
    next: str | None


class ItemPage(BaseModel):
    items: list[Item]
    next: str | None


class AttributeTypes(BaseModel):
    items: dict[str, AttributeType]
    users: dict[str, AttributeType]


_ITEM = {"item": "alien", "attributes": {"title": "Alien", "year": 1979, "genres": ["Horror"]}}
_USER = {"user": "ada", "attributes": {"country": "UK"}}
NewItems = Annotated[list[NewItem], *fields.rows_of(NewItem, [_ITEM])]
NewUsers = Annotated[list[NewUser], *fields.rows_of(NewUser, [_USER])]
_READ, _WRITE, _ADMIN = needs(Role.READ), needs(Role.WRITE), needs(Role.ADMIN)


@router.post("/items", openapi_extra=_WRITE, response_model_exclude_defaults=True)
async def post_items(call: Call, rows: NewItems) -> Accepted:
    """Create items, or merge into those that exist."""
    return await _save(
        call, items, [Description(row.item, row.attributes, row.hidden) for row in rows]
    )


@router.patch("/items/{item:id}", openapi_extra=_WRITE, response_model_exclude_defaults=True)
async def patch_item(
    call: Call, item: Id, change: Annotated[ItemChange, Body(examples=[{"hidden": True}])]
) -> Accepted:
    return await _patch(call, items, Description(item, change.attributes, change.hidden))


@router.get("/items", openapi_extra=_READ)
def list_items(call: Call, limit: Limit = 100, cursor: Cursor = None) -> ItemPage:
    rows, following = _page(call, items, limit, cursor)
    return ItemPage(items=[Item(**row) for row in rows], next=following)


@router.get("/items/{item:id}", openapi_extra=_READ)
def get_item(call: Call, item: Id) -> Item:
    with call.service.database.reading() as connection:
        return Item(**entities.get(connection, items, item))


@router.delete("/items/{item:id}", openapi_extra=_ADMIN, status_code=204)
async def delete_item(call: Call, item: Id) -> None:
    """Erase an item with its ratings and events. Later ones are dropped until it is posted."""
    await call.service.write(lambda transaction: erasure.erase_item(transaction, item))


@router.post("/users", openapi_extra=_WRITE, response_model_exclude_defaults=True)
async def post_users(call: Call, rows: NewUsers) -> Accepted:
    """Create users, or merge into those that exist."""
    return await _save(call, users, [Description(row.user, row.attributes) for row in rows])


@router.patch("/users/{user:id}", openapi_extra=_WRITE, response_model_exclude_defaults=True)
async def patch_user(
    call: Call,
    user: Id,
    change: Annotated[UserChange, Body(examples=[{"attributes": {"country": None}}])],
) -> Accepted:
    return await _patch(call, users, Description(user, change.attributes))


@router.get("/users", openapi_extra=_ADMIN)
def list_users(call: Call, limit: Limit = 100, cursor: Cursor = None) -> UserPage:
    rows, following = _page(call, users, limit, cursor)
    return UserPage(users=[User(**row) for row in rows], next=following)


@router.get("/users/{user:id}", openapi_extra=_ADMIN)
def get_user(call: Call, user: Id) -> User:
    with call.service.database.reading() as connection:
        return User(**entities.get(connection, users, user))


@router.delete("/users/{user:id}", openapi_extra=_ADMIN, status_code=204)
async def delete_user(call: Call, user: Id) -> None:
    """Erase a user with their ratings and events. Their old rows are dropped from then on."""
    if not await call.service.write(lambda transaction: erasure.erase_user(transaction, user)):
        raise NotFound(f"There is no user {quoted(user)}; any old rows that come will be dropped.")


@router.get("/attributes", openapi_extra=_READ)
def list_attributes(call: Call) -> AttributeTypes:
    """The type of each attribute, which its first write fixed."""
    with call.service.database.reading() as connection:
        return AttributeTypes(
            items=attribute_types.read(connection, items),
            users=attribute_types.read(connection, users),
        )


async def _save(call: Call, table: Table, descriptions: list[Description]) -> Accepted:
    await call.service.write(lambda transaction: entities.save(transaction, table, descriptions))
    return Accepted(accepted=len(descriptions))


async def _patch(call: Call, table: Table, description: Description) -> Accepted:
    await call.service.write(lambda transaction: entities.patch(transaction, table, description))
    return Accepted(accepted=1)


def _page(
    call: Call, table: Table, limit: int, cursor: str | None
) -> tuple[list[dict[str, Any]], str | None]:
    [after] = fields.from_cursor(cursor, fields.LARGEST_NUMBER)
    with call.service.database.reading() as connection:
        found = entities.page(connection, table, after, limit + 1)
    return found[:limit], fields.to_cursor(found[limit - 1]["id"]) if found[limit:] else None
