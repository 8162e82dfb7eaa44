"""Which ratings or events may be stored, and under which internal ids."""

import numpy as np
from sqlalchemy import Connection

from penchant.arrays import Flags, Ints, Longs
from penchant.events import NewEvents
from penchant.feedback import IdColumn, NewRatings
from penchant.store import ids, tables, tombstones
from penchant.store.transaction import Counters, Transaction
from penchant.times import DAY, UNTIMED, now


def admit(
    transaction: Transaction, new: NewRatings | NewEvents, mentions: ids.Mentions, days: int = 0
) -> tuple[Longs, Ints, Ints]:
    """The rows that may, and their users and items, which come into being if need be.

    `days` is their retention period, if they have one.
    """
    until = transaction.counters.erased_until
    rows = np.flatnonzero(~_is_too_old(transaction.connection, until, new.users, new.times, days))
    item_ids = mentions.resolve(transaction, tables.items, new.items.at(rows))
    rows, item_ids = rows[item_ids != ids.UNKNOWN], item_ids[item_ids != ids.UNKNOWN]
    return rows, mentions.resolve(transaction, tables.users, new.users.at(rows)), item_ids


def would_drop(
    connection: Connection, users: IdColumn, items: IdColumn, times: Longs, days: int = 0
) -> Flags:
    """What `admit` would leave out just now."""
    deleted = ids.deleted_among(connection, items.distinct)
    is_deleted = np.array([item in deleted for item in items.distinct], np.bool_)
    until = Counters.read(connection).erased_until
    return is_deleted[items.codes] | _is_too_old(connection, until, users, times, days)


def _is_too_old(
    connection: Connection, until: int, users: IdColumn, times: Longs, days: int
) -> Flags:
    is_too_old = tombstones.cover(connection, until, users, times)
    return is_too_old | (times != UNTIMED) & (times < now() - days * DAY) if days else is_too_old
