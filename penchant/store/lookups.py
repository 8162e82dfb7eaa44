"""Small reads by key, on the request path. They go straight through the driver."""

from collections.abc import Collection
from typing import Any

import orjson

from penchant.attributes import Values
from penchant.store.database import Database
from penchant.store.direct import Direct


def fetch_among(
    database: Database | Direct,
    select: str,
    key: str,
    values: Collection[Any],
    *parameters: object,
    then: str = "",
) -> list[Any]:
    """The rows of `select` whose `key`, a number or an `external_id`, has one of these values."""
    if not values:
        return []
    if database.is_embedded:
        among = "IN (SELECT value FROM json_each(?))"
    else:
        kind = "text" if key == "external_id" else "integer"
        among = f"= ANY(ARRAY(SELECT json_array_elements_text(?::json)::{kind}))"
    return database.fetch(
        f"{select} WHERE {key} {among} {then}", [*parameters, orjson.dumps(list(values)).decode()]
    )


def item_ids(database: Database, names: Collection[str]) -> dict[str, int]:
    return dict(fetch_among(database, "SELECT external_id, id FROM items", "external_id", names))


def user_ids(database: Database, names: Collection[str]) -> dict[str, int]:
    return dict(fetch_among(database, "SELECT external_id, id FROM users", "external_id", names))


def first_users(database: Database, count: int) -> list[str]:
    found = database.fetch("SELECT external_id FROM users ORDER BY id LIMIT ?", [count])
    return [name for (name,) in found]


def item_attributes(database: Database, items: Collection[int]) -> dict[int, Values]:
    """Those that have none are left out."""
    found = fetch_among(database, "SELECT id, CAST(attributes AS text) FROM items", "id", items)
    return {item: orjson.loads(text) for item, text in found if text != "{}"}


def acted_on(database: Database, user: str, since: int) -> list[int]:
    """The items of this user's events from then on."""
    query = """
        SELECT DISTINCT item_id FROM events
        WHERE user_id = (SELECT id FROM users WHERE external_id = ?) AND time >= ?
    """
    return [item for (item,) in database.fetch(query, [user, since])]
