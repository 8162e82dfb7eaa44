"""Users who may be automated, and which of them training and trends leave out."""

from collections.abc import Collection, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, bindparam, delete, insert, select, text, true, update

from penchant.errors import InvalidRow, quoted
from penchant.store import ids, lookups
from penchant.store.bulk import select_among
from penchant.store.database import Database
from penchant.store.tables import items, suspects, users
from penchant.store.transaction import Transaction
from penchant.suspects import FindingKind, Ruling, Standing, Suspicion

_IS_LEFT_OUT = f"""
    coalesce(ruling = '{Ruling.EXCLUDED}', finding = '{FindingKind.CONCERT}', false)
"""
_IS_OWN = suspects.c.user_id == bindparam("user")


def standing(connection: Connection) -> Standing:
    def those(*conditions: Any) -> list[int]:
        return list(connection.scalars(select(suspects.c.user_id).where(*conditions)))

    ruling = suspects.c.ruling
    found = those(ruling.is_(None), suspects.c.finding == FindingKind.CONCERT)
    return Standing(those(ruling == Ruling.TRUSTED), those(ruling == Ruling.EXCLUDED), found)


def not_left_out(database: Database, user_ids: Collection[int]) -> list[int]:
    query = f"SELECT id FROM (SELECT user_id AS id FROM suspects WHERE {_IS_LEFT_OUT}) AS left_out"
    left_out = {each for (each,) in lookups.fetch_among(database, query, "id", user_ids)}
    return [each for each in user_ids if each not in left_out]


def record(transaction: Transaction, found: Sequence[Suspicion]) -> None:
    """In the place of all earlier findings. Rulings stay."""
    before = set(standing(transaction.connection).in_concert)
    transaction.execute(update(suspects).values(finding=None, item=None, evidence=None))
    _make_room(transaction, [each.user for each in found])
    rows = [
        {"user": user, "finding": kind, "item": item, "evidence": orjson.dumps(evidence).decode()}
        for user, kind, item, evidence in found
    ]
    if rows:
        transaction.execute(update(suspects).where(_IS_OWN), rows)
    forget_the_gone(transaction)
    transaction.change.users |= before ^ set(standing(transaction.connection).in_concert)


def rule(transaction: Transaction, rulings: Sequence[tuple[str, Ruling | None]]) -> None:
    known = ids.find(transaction.connection, users, [user for user, _ in rulings])
    for index, (user, _) in enumerate(rulings):
        if user not in known:
            raise InvalidRow(index, "user", f"there is no user {quoted(user)}")
    if rows := [{"user": known[user], "ruling": ruling} for user, ruling in rulings]:
        _make_room(transaction, known.values())
        transaction.execute(update(suspects).where(_IS_OWN), rows)
        forget_the_gone(transaction)
        transaction.change.users.update(known.values())
        transaction.counters.data_changes += 1


def forget_the_gone(transaction: Transaction) -> None:
    """Rows that say nothing, or whose user is no longer stored."""
    is_blank = suspects.c.finding.is_(None) & suspects.c.ruling.is_(None)
    is_gone = ~select(users.c.id).where(users.c.id == suspects.c.user_id).exists()
    transaction.execute(delete(suspects).where(is_blank | is_gone))


def page(connection: Connection, after: int, limit: int, user: str | None) -> list[dict[str, Any]]:
    named = users.c.external_id.label("user"), items.c.external_id.label("item")
    own = suspects.c["user_id", "finding", "evidence", "ruling"]
    query = (
        select(*named, *own, text(f"{_IS_LEFT_OUT} AS left_out"))
        .join_from(suspects, users, users.c.id == suspects.c.user_id)
        .outerjoin(items, items.c.id == suspects.c.item)
        .where(suspects.c.user_id > after, true() if user is None else users.c.external_id == user)
    )
    found = connection.execute(query.order_by(suspects.c.user_id).limit(limit)).mappings()
    return [{**row, "evidence": orjson.loads(row["evidence"] or "null")} for row in found]


def _make_room(transaction: Transaction, user_ids: Collection[int]) -> None:
    key = suspects.c.user_id
    stored = select_among(transaction.connection, key, user_ids, key).scalars()
    if new := set(user_ids).difference(stored):
        transaction.execute(insert(suspects), [{"user_id": each} for each in new])
