"""All that a retrain learns from. Its rows are read a few users at a time, on any host."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select

from penchant.activity import Baskets, Corpus, Log
from penchant.arrays import Ints
from penchant.described import Described
from penchant.settings import Settings
from penchant.store import entities, events, histories, ids, imports, settings, suspects, tables
from penchant.store.database import Database
from penchant.store.transaction import Counters
from penchant.suspects import Standing

USERS_PER_READ = 1_000
READERS = 3  # One parses while the database works for the others.


class Snapshot(NamedTuple):
    """How things stood at a moment when no import was half applied."""

    user_ids: Ints
    users: Described
    items: Described
    ratings: int
    events: int
    settings: Settings
    data_changes: int
    last_arrival: int
    standing: Standing

    def corpus(self, database: Database) -> Corpus:
        """All of it at once, but for the users who are left out."""
        kept = self.user_ids[~np.isin(self.user_ids, [*self.standing.left_out])]
        log = read_log(database, kept, self.last_arrival)
        users, items = (each.by_id(each.ids) for each in (self.users, self.items))
        return Corpus(log, users, items, read_baskets(database, kept))


def snapshot(database: Database, on_wait: Callable[[], None]) -> Snapshot:
    """`on_wait` is called while an import is finished."""
    with imports.settled(database, on_wait) as connection:
        counters, sizes = Counters.read(connection), counts(connection)
        users, items = (
            Described.of(entities.each_described(connection, table))
            for table in (tables.users, tables.items)
        )
        return Snapshot(
            *(ids.all_users(connection), users, items, sizes["ratings"], sizes["events"]),
            *(settings.read(connection), counters.data_changes, counters.arrival),
            suspects.standing(connection),
        )


def read_log(database: Database, users: Ints, last_arrival: int) -> Log:
    """In order of user. A rating that was replaced since `last_arrival` waits for the next time."""

    def read(some: list[int]) -> Log:
        log = histories.read_by_id(database, some, with_contexts=True).activity.log
        return log.at(log.arrivals <= last_arrival).by_user()

    with ThreadPoolExecutor(READERS) as pool:
        return Log.joined([Log.empty(), *pool.map(read, _in_groups(users))])


def read_baskets(database: Database, users: Ints) -> Baskets:
    parts, count = [Baskets()], 0
    for numbers, items in map(partial(events.baskets, database), _in_groups(users)):
        parts.append(Baskets(count + numbers, items))
        count += int(numbers.max(initial=0))
    return Baskets(*map(np.concatenate, zip(*parts, strict=True)))


def _in_groups(users: Ints) -> Iterator[list[int]]:
    firsts = range(0, len(users), USERS_PER_READ)
    return (users[first : first + USERS_PER_READ].tolist() for first in firsts)


def counts(connection: Connection) -> dict[str, int]:
    """How many users, items, ratings and events are stored."""
    return {
        table.name: connection.execute(select(func.count()).select_from(table)).scalar_one()
        for table in (tables.users, tables.items, tables.ratings, tables.events)
    }
