"""The one place that turns callers' ids into internal ones, which start at 1."""

import hashlib
from collections.abc import Collection
from itertools import repeat

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, select

from penchant.arrays import Ints
from penchant.feedback import IdColumn
from penchant.store import tables
from penchant.store.bulk import insert_numbered, read_columns, select_among
from penchant.store.direct import Direct
from penchant.store.lookups import fetch_among
from penchant.store.transaction import Transaction

UNKNOWN, _UNASKED = 0, -1
_ANY_DELETED = select(tables.deleted_items).limit(1)


def find(connection: Connection, table: Table, external_ids: Collection[str]) -> dict[str, int]:
    query = f"SELECT external_id, id FROM {table.name}"
    return dict(fetch_among(Direct(connection), query, "external_id", external_ids))


def create(transaction: Transaction, table: Table, external_ids: Collection[str]) -> dict[str, int]:
    counters = transaction.counters
    last = counters.item if table is tables.items else counters.user
    created = {external: number for number, external in enumerate(external_ids, last + 1)}
    if table is tables.items:
        counters.item += len(created)
        transaction.change.items.update(created.values())
    else:
        counters.user += len(created)
    if created:
        insert_numbered(transaction.connection, table, last + 1, external_ids)
    return created


def of_user(transaction: Transaction, user: str) -> int:
    """Who comes into being, if need be."""
    found = find(transaction.connection, tables.users, [user])
    return (found or create(transaction, tables.users, [user]))[user]


def all_users(connection: Connection) -> Ints:
    [found] = read_columns(connection, "SELECT id FROM users ORDER BY id", "i4,")
    return found


def about(feedback: Table, user: str | None, item: str | None) -> list[ColumnElement[bool]]:
    """Conditions for the ratings, or the events, of this user and this item."""

    def id_of(table: Table, external_id: str) -> ColumnElement[int]:
        own = table.alias()
        return select(own.c.id).where(own.c.external_id == external_id).scalar_subquery()

    conditions = []
    if item is not None:
        conditions.append(feedback.c.item_id == id_of(tables.items, item))
    if user is not None:
        conditions.append(feedback.c.user_id == id_of(tables.users, user))
    elif item is not None:
        # Naming every user lets the primary key stand in for an index by item.
        conditions.append(feedback.c.user_id.in_(select(tables.users.alias().c.id)))
    return conditions


def digest(external_id: str) -> str:
    return hashlib.sha256(external_id.encode()).hexdigest()


def deleted_among(connection: Connection, item_ids: Collection[str]) -> set[str]:
    if not item_ids or connection.scalar(_ANY_DELETED) is None:
        return set()
    by_digest, column = {digest(item): item for item in item_ids}, tables.deleted_items.c.digest
    return {
        by_digest[each] for each in select_among(connection, column, by_digest, column).scalars()
    }


class Mentions:
    """Internal ids for what feedback mentions, creating whatever is new.

    One of these may serve a run of committed transactions, such as an import's chunks: for columns
    that share their list of distinct ids, it remembers until something is deleted.
    """

    def __init__(self) -> None:
        self._known: dict[Table, tuple[list[str], int, Ints]] = {}

    def resolve(self, transaction: Transaction, table: Table, column: IdColumn) -> Ints:
        """An id for each row; `UNKNOWN` for a deleted item."""
        names, epoch, known = self._known.get(table, (None, 0, column.codes))
        if names is not column.distinct or epoch != transaction.counters.id_epoch:
            known = np.full(len(column.distinct), _UNASKED, np.int32)
            self._known[table] = column.distinct, transaction.counters.id_epoch, known
        if len(codes := np.unique(column.codes[known[column.codes] == _UNASKED])):
            asked = list(map(column.distinct.__getitem__, codes.tolist()))
            known[codes] = _numbers(transaction, table, asked)
        return known.take(column.codes)


def _numbers(transaction: Transaction, table: Table, names: list[str]) -> Ints:
    known, last_committed = transaction.known_ids(table)
    numbers = np.fromiter(map(known.get, names, repeat(_UNASKED)), np.int32, len(names))
    if len(places := np.flatnonzero(numbers == _UNASKED)):
        asked = [names[place] for place in places.tolist()]
        found = find(transaction.connection, table, asked)
        known.update(each for each in found.items() if each[1] <= last_committed)
        missing = [each for each in asked if each not in found]
        if table is tables.items:
            found |= dict.fromkeys(deleted_among(transaction.connection, missing), UNKNOWN)
        found |= create(transaction, table, [each for each in missing if each not in found])
        numbers[places] = [found[each] for each in asked]
    return numbers
