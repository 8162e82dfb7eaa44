"""Items that the model has no ratings for are predicted from their attributes as they are now."""

from collections.abc import Collection, Mapping

from penchant.attributes import Values
from penchant.store import entities, tables
from penchant.store.database import Database


def read_attributes(database: Database, items: Collection[int]) -> dict[int, Values]:
    if not items:
        return {}
    with database.reading() as connection:
        return entities.attributes_by_id(connection, tables.items, items)


def by_place(items_by_place: dict[int, int], described: Mapping[int, Values]) -> dict[int, Values]:
    return {place: described[item] for place, item in items_by_place.items() if item in described}
