"""Events: each is stored once for its user, item, type and key."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Connection, and_, delete, func, or_, select, true

from penchant.activity import Baskets, Context, context_of
from penchant.arrays import Ints, Longs
from penchant.errors import InvalidRow, quoted
from penchant.events import NO_KEY, NewEvents, key_of
from penchant.settings import Settings
from penchant.store import bulk, ids, lookups, overrides, settings
from penchant.store.admission import admit
from penchant.store.database import Database
from penchant.store.ratings import Outcome
from penchant.store.tables import events, items, users
from penchant.store.transaction import Transaction
from penchant.times import DAY


class Which(NamedTuple):
    """Events with all of these that are given."""

    user: str | None = None
    item: str | None = None
    type: str | None = None
    id: str | None = None


def save(transaction: Transaction, new: NewEvents) -> Outcome:
    current = settings.read(transaction.connection)
    for code, name in enumerate(new.types.distinct):
        if name not in current.event_weights:
            index = int(np.argmax(new.types.codes == code))
            raise InvalidRow(index, "type", f"{quoted(name)} {current.unknown_event_type}")
    arrivals = transaction.counters.take_arrivals(len(new)) + np.arange(len(new))
    return apply(transaction, new, arrivals, ids.Mentions(), current)


def apply(
    transaction: Transaction,
    new: NewEvents,
    arrivals: Longs,
    mentions: ids.Mentions,
    current: Settings,
) -> Outcome:
    """Write events that are known to be valid."""
    last_user = transaction.counters.user
    live, user_ids, item_ids = admit(transaction, new, mentions, current.event_retention_days)
    keys = np.where(new.keys == NO_KEY, -arrivals, new.keys)
    order = _first_of_each(user_ids, item_ids, new.types.codes[live], keys[live])
    rows, user_ids = live[order], user_ids[order]
    kept = new.at(rows)
    columns = {
        "user_id": user_ids,
        "item_id": item_ids[order],
        "type": kept.types.spelled_out(),
        "key": keys[rows],
        "value": kept.values,
        "time": kept.times,
        "arrival": arrivals[rows],
        **kept.texts,
    }
    may_be_stored = (user_ids <= last_user) & (kept.keys != NO_KEY)
    if stored := bulk.merge(transaction.connection, events, columns, may_be_stored, "DO NOTHING"):
        transaction.counters.data_changes += stored
        transaction.change.users.update(np.unique(user_ids).tolist())
    return Outcome(stored, len(live) - stored, len(new) - len(live))


def _first_of_each(*key: Ints | Longs) -> Longs:
    """In order of the key."""
    order = np.lexsort(key[::-1])
    is_first = np.ones(len(order), np.bool_)
    is_first[1:] = np.any([np.diff(column[order]) for column in key], axis=0)
    return order[is_first]


def remove(transaction: Transaction, which: Which) -> None:
    doomed = delete(events).where(*_matching(which)).returning(events.c.user_id)
    actors = transaction.execute(doomed).scalars().all()
    transaction.counters.data_changes += len(actors)
    transaction.change.users.update(actors)
    if which.user is not None and which.item is not None:
        overrides.note_undone(transaction, *(each or "" for each in which))


def page(
    connection: Connection, which: Which, after: tuple[int, int], limit: int, *, with_hidden: bool
) -> list[dict[str, Any]]:
    """In order of user, and then of arrival."""
    user_id, arrival = events.c.user_id, events.c.arrival
    is_later = and_(user_id >= after[0], or_(user_id > after[0], arrival > after[1]))
    found = connection.execute(
        select(users.c.external_id.label("user"), items.c.external_id.label("item"), events)
        .join_from(events, users, users.c.id == user_id)
        .join(items, items.c.id == events.c.item_id)
        .where(*_matching(which), is_later)
        .where(true() if with_hidden else ~items.c.hidden)
        .order_by(user_id, arrival)
        .limit(limit)
    )
    return [dict(row) for row in found.mappings()]


def _matching(which: Which) -> list[ColumnElement[bool]]:
    conditions = ids.about(events, which.user, which.item)
    if which.type is not None:
        conditions.append(events.c.type == which.type)
    if which.id is not None:
        conditions.append(events.c.key == key_of(which.id))
    return conditions


def baskets(database: Database, users: Collection[int]) -> Baskets:
    """A basket is what a user bought in one session or, where there is none, on one day."""
    select = f"""
        SELECT DISTINCT item_id, dense_rank() OVER (
            ORDER BY user_id, session, CASE WHEN session IS NULL THEN time / {DAY} END
        )
        FROM (SELECT *, user_id AS id FROM events WHERE type = 'purchase' AND value > 0) AS bought
    """
    found = np.array(lookups.fetch_among(database, select, "id", users), np.int32).reshape(-1, 2)
    items, numbers = found[np.lexsort(found.T)].T.copy()
    return Baskets(numbers, items)


def tallies(connection: Connection) -> list[Any]:
    """Columns of an item, a type, and how many users have such an event."""
    query = """
        SELECT item_id, type, count(DISTINCT user_id) FROM events
        WHERE value > 0 GROUP BY item_id, type
    """
    return bulk.read_columns(connection, query, "i4,O,i8")


def contexts(connection: Connection) -> Iterator[tuple[int, Context]]:
    """Each user, with each context that they have acted in."""
    query = select(events.c.user_id, events.c.context).where(events.c.context.is_not(None))
    for user, text in connection.execute(query.distinct().execution_options(yield_per=10_000)):
        yield user, context_of(orjson.loads(text))


def count_arrived(connection: Connection, first: int, count: int) -> int:
    is_own = events.c.arrival.between(first, first + count - 1)
    return connection.execute(select(func.count()).where(is_own)).scalar_one()
