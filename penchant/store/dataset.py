"""All that a retrain learns from, as it stood at one moment."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from penchant.activity import Corpus
from penchant.settings import Settings
from penchant.store import entities, events, imports, ratings, settings, tables
from penchant.store.database import Database
from penchant.store.transaction import Counters


class Snapshot(NamedTuple):
    corpus: Corpus
    settings: Settings
    data_changes: int


def read(database: Database, on_wait: Callable[[], None]) -> Snapshot:
    """At a moment when no import is half applied. `on_wait` is called while one is finished."""
    while True:
        with database.reading() as connection:
            if not imports.pending(connection):
                users = entities.attributes_by_id(connection, tables.users)
                items = entities.attributes_by_id(connection, tables.items)
                log = events.added_to(connection, ratings.read_all(connection))
                corpus = Corpus(log, users, items, events.baskets(connection))
                changes = Counters.read(connection).data_changes
                return Snapshot(corpus, settings.read(connection), changes)
        imports.finish(database, on_wait)


def counts(connection: Connection) -> dict[str, int]:
    """How many users, items, ratings and events are stored."""
    return {
        table.name: connection.execute(select(func.count()).select_from(table)).scalar_one()
        for table in (tables.users, tables.items, tables.ratings, tables.events)
    }
