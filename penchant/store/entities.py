"""Users and items. Both are an id with attributes; an item can also be hidden."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, insert, select, update

from penchant.attributes import Description, Values
from penchant.errors import NotFound, quoted
from penchant.store import attribute_types, events, ids, overrides, ratings
from penchant.store.bulk import among, select_among
from penchant.store.tables import deleted_items, items, suspects
from penchant.store.transaction import Transaction

_ROWS_AT_ONCE = 10_000


def not_found(table: Table, external_id: str) -> NotFound:
    return NotFound(f"There is no {table.name.removesuffix('s')} {quoted(external_id)}.")


def get(connection: Connection, table: Table, external_id: str) -> dict[str, Any]:
    found = connection.execute(select(table).where(table.c.external_id == external_id))
    if (row := found.mappings().first()) is None:
        raise not_found(table, external_id)
    return dict(row)


def page(connection: Connection, table: Table, after: int, limit: int) -> list[dict[str, Any]]:
    query = select(table).where(table.c.id > after).order_by(table.c.id).limit(limit)
    return [dict(row) for row in connection.execute(query).mappings()]


def attributes_by_id(
    connection: Connection, table: Table, only: Collection[int] | None = None
) -> dict[int, Values]:
    """Those who have none are left out."""
    return {each: values for each, values in each_described(connection, table, only) if values}


def each_described(
    connection: Connection, table: Table, only: Collection[int] | None = None
) -> Iterable[Any]:
    """Pairs of an internal id and attributes."""
    columns = table.c.id, table.c.attributes
    if only is not None:
        return select_among(connection, table.c.id, only, *columns)
    query = select(*columns).where(table.c.described).execution_options(yield_per=_ROWS_AT_ONCE)
    return connection.execute(query)


def revised_items(connection: Connection, since: int, most: int) -> tuple[dict[int, Values], int]:
    """The attributes of the items that were last changed after `since`, and the latest revision."""
    query = select(items.c.id, items.c.attributes, items.c.revision).where(items.c.revision > since)
    found = connection.execute(query.order_by(items.c.revision.desc()).limit(most)).all()
    return {row.id: row.attributes for row in found}, found[0].revision if found else since


def save(
    transaction: Transaction,
    table: Table,
    descriptions: Sequence[Description],
    *,
    describes: bool = True,
) -> None:
    attribute_types.check(transaction, table, descriptions)
    apply(transaction, table, descriptions, describes=describes)
    overrides.note_described(transaction, table, descriptions)


def patch(transaction: Transaction, table: Table, description: Description) -> None:
    """Hiding an item that was only mentioned does not enter it in the catalogue."""
    get(transaction.connection, table, description.id)
    save(transaction, table, [description], describes=bool(description.attributes))


def apply(
    transaction: Transaction,
    table: Table,
    descriptions: Sequence[Description],
    *,
    describes: bool = True,
    from_sync: bool = False,
) -> None:
    """Merge descriptions that are known to be valid into what is stored, in order."""
    named = dict.fromkeys(description.id for description in descriptions)
    before = _rows(transaction.connection, table, named)
    if new := [each for each in named if each not in before]:
        ids.create(transaction, table, new)
        before |= _rows(transaction.connection, table, new)
        if table is items:
            _forget_deletion(transaction, new)

    after = {external_id: dict(row) for external_id, row in before.items()}
    for description in descriptions:
        row = after[description.id]
        merged = row["attributes"] | description.attributes
        row["attributes"] = {name: value for name, value in merged.items() if value is not None}
        row["described"] |= describes
        if description.hidden is not None:
            row.update(hidden=description.hidden, hidden_by_sync=False)
        elif from_sync and row["hidden_by_sync"]:
            row.update(hidden=False, hidden_by_sync=False)
    for each, row in after.items():
        if row["attributes"] != before[each]["attributes"]:
            transaction.counters.data_changes += 1
            if table is items:
                row["revision"] = transaction.counters.data_changes
    _rewrite(transaction, table, [row for each, row in after.items() if row != before[each]])


def hide_for_sync(transaction: Transaction, item_ids: Collection[str]) -> None:
    absent = among(transaction.connection, items.c.external_id, item_ids)
    hiding = update(items).where(absent, ~items.c.hidden).values(hidden=True, hidden_by_sync=True)
    transaction.change.items.update(transaction.execute(hiding.returning(items.c.id)).scalars())


def visible_items(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(items.c.external_id).where(~items.c.hidden)).all()


def visible_among(connection: Connection, item_ids: Collection[str]) -> dict[str, int]:
    wanted = items.c.external_id, items.c.id, items.c.hidden
    found = select_among(connection, items.c.external_id, item_ids, *wanted)
    return {row.external_id: row.id for row in found if not row.hidden}


def remove(transaction: Transaction, table: Table, external_id: str) -> None:
    internal_id = get(transaction.connection, table, external_id)["id"]
    if table is items:
        ratings.remove(transaction, item=external_id)
        events.remove(transaction, events.Which(item=external_id))
        transaction.execute(insert(deleted_items).values(digest=ids.digest(external_id)))
        transaction.change.items.add(internal_id)
    else:
        ratings.remove(transaction, user=external_id)
        events.remove(transaction, events.Which(user=external_id))
        transaction.execute(delete(suspects).where(suspects.c.user_id == internal_id))
        transaction.change.users.add(internal_id)
    transaction.execute(delete(table).where(table.c.id == internal_id))
    transaction.counters.id_epoch += 1


def _rows(
    connection: Connection, table: Table, external_ids: Collection[str]
) -> dict[str, dict[str, Any]]:
    found = select_among(connection, table.c.external_id, external_ids, *table.c)
    names = table.c.keys()
    rows = (dict(zip(names, row, strict=True)) for row in found.all())
    return {row["external_id"]: row for row in rows}


def _rewrite(transaction: Transaction, table: Table, rows: list[dict[str, Any]]) -> None:
    changed = transaction.change.items if table is items else transaction.change.users
    changed.update(row["id"] for row in rows)
    for row in rows:
        row["which"] = row.pop("id")
        del row["external_id"]
    if rows:
        transaction.execute(update(table).where(table.c.id == bindparam("which")), rows)


def _forget_deletion(transaction: Transaction, item_ids: list[str]) -> None:
    """Writing an item on purpose brings it back, as a new item with no history."""
    if revived := ids.deleted_among(transaction.connection, item_ids):
        digests = [ids.digest(item) for item in revived]
        transaction.execute(
            delete(deleted_items).where(
                among(transaction.connection, deleted_items.c.digest, digests)
            )
        )
        transaction.counters.id_epoch += 1
