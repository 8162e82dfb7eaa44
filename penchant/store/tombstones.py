"""What keeps an erased user's old rows from coming back: a hash of the id, and a time."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection, delete, insert

from penchant.arrays import Flags, Longs
from penchant.errors import NotFound, quoted
from penchant.feedback import IdColumn
from penchant.store.bulk import select_among
from penchant.store.ids import digest
from penchant.store.tables import tombstones, users
from penchant.store.transaction import Transaction
from penchant.times import MINUTE, now


def place(transaction: Transaction, user: str, until: int) -> None:
    until = max([until, *untils(transaction.connection, [user]).values()])
    transaction.execute(delete(tombstones).where(tombstones.c.digest == digest(user)))
    transaction.execute(insert(tombstones).values(digest=digest(user), until=until))
    transaction.counters.erased_until = max(transaction.counters.erased_until, until)


def lift(transaction: Transaction, user: str) -> None:
    if not untils(transaction.connection, [user]):
        raise NotFound(f"There is no tombstone for {quoted(user)}.")
    transaction.execute(delete(tombstones).where(tombstones.c.digest == digest(user)))


def cover(connection: Connection, erased_until: int, named: IdColumn, times: Longs) -> Flags:
    """Which rows are from before their user's erasure. Rows of today cost no look-up."""
    is_old = times <= erased_until
    if not erased_until or not is_old.any():
        return np.zeros(len(times), np.bool_)
    codes = {named.distinct[code]: code for code in np.unique(named.codes[is_old]).tolist()}
    is_covered = np.zeros(len(times), np.bool_)
    if found := untils(connection, codes):
        by_code = np.full(len(named.distinct), np.iinfo(np.int64).min)
        by_code[[codes[user] for user in found]] = list(found.values())
        # One that reaches ahead, for a sender whose clock did, must not swallow what happens now.
        own, present = by_code[named.codes], now()
        is_of_now = (own > present) & (times <= present) & (times > present - MINUTE)
        is_covered = (times <= own) & ~is_of_now
    return is_covered


def not_back(connection: Connection, names: Collection[str]) -> set[str]:
    """Those who were erased, and have not been posted as users since."""
    erased = untils(connection, names)
    wanted = users.c.external_id, users.c.described
    found = select_among(connection, users.c.external_id, erased, *wanted)
    return erased.keys() - {str(row.external_id) for row in found if row.described}


def untils(connection: Connection, names: Collection[str]) -> dict[str, int]:
    by_digest = {digest(user): user for user in names}
    found = select_among(connection, tombstones.c.digest, by_digest, *tombstones.c)
    return {by_digest[row.digest]: row.until for row in found}
