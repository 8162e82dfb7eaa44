"""All that a retrain learns from, as it stood at one moment."""

from collections.abc import Callable
from typing import NamedTuple

from penchant.feedback import Dataset
from penchant.settings import Settings
from penchant.store import entities, imports, ratings, settings, tables
from penchant.store.database import Database
from penchant.store.transaction import Counters


class Snapshot(NamedTuple):
    data: Dataset
    settings: Settings
    data_changes: int


def read(database: Database, on_wait: Callable[[], None]) -> Snapshot:
    """At a moment when no import is half applied. `on_wait` is called while one is finished."""
    while True:
        with database.reading() as connection:
            if not imports.pending(connection):
                users = entities.attributes_by_id(connection, tables.users)
                items = entities.attributes_by_id(connection, tables.items)
                data = Dataset(ratings.read_all(connection), users, items)
                changes = Counters.read(connection).data_changes
                return Snapshot(data, settings.read(connection), changes)
        imports.finish(database, on_wait)
