"""Items that the model has no ratings for are predicted from their attributes as they are now."""

from penchant.attributes import Values
from penchant.store import entities, tables
from penchant.store.database import Database


def read_attributes(database: Database, items_by_place: dict[int, int]) -> dict[int, Values]:
    if not items_by_place:
        return {}
    with database.reading() as connection:
        found = entities.attributes_by_id(connection, tables.items, set(items_by_place.values()))
    return {place: found[item] for place, item in items_by_place.items() if item in found}
