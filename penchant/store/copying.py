"""Whole tables out of one database and into another, with every number as it was."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, RowMapping, Table, delete, insert, select

from penchant.errors import Conflict
from penchant.store import bulk, jobs, tables
from penchant.store.transaction import Transaction

# The rest are work in progress, or say only what one installation's processes were doing.
OF_THE_SERVICE = (
    *(tables.attribute_types, tables.settings, tables.scenarios, tables.experiments),
    *(tables.keys, tables.signing, tables.model_versions),
)
LARGE = (
    *(tables.users, tables.items, tables.ratings, tables.events),
    *(tables.tombstones, tables.deleted_items, tables.lists, tables.suspects),
)
_CARRIED_COUNTERS = "user", "item", "arrival", "version", "key", "data_changes", "erased_until"


def allow_pauses(connection: Connection) -> None:
    """Writing a part to a slow disk may outlast what is allowed a writer."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def read_service(connection: Connection) -> dict[str, Any]:
    counters = connection.execute(select(*tables.counters.c[_CARRIED_COUNTERS])).mappings().one()
    return {"counters": _plain(counters)} | {
        str(table.name): list(map(_plain, connection.execute(select(table)).mappings()))
        for table in OF_THE_SERVICE
    }


def _plain(row: RowMapping) -> dict[str, Any]:
    return {str(name): value for name, value in row.items()}


def read_parts(connection: Connection, table: Table, size: int) -> Generator[Sequence[Any]]:
    """Rows as plain tuples, in which JSON is text."""
    query = f"SELECT {', '.join(map(bulk.as_plain_value, table.c))} FROM {table.name}"
    with bulk.streaming(connection, query) as cursor:
        while rows := cursor.fetchmany(size):
            yield rows


def refuse_unless_empty(connection: Connection) -> None:
    """The key that a first start generates does not count."""
    for table in {*LARGE, *OF_THE_SERVICE, tables.imports} - {tables.signing}:
        is_theirs = [~table.c.generated] if table is tables.keys else []
        if connection.execute(select(table).where(*is_theirs).limit(1)).first():
            raise Conflict("The database is not empty, so nothing was restored; use a new one.")


def write_service(transaction: Transaction, service: dict[str, Any]) -> None:
    counters, digests = transaction.counters, {key["digest"] for key in service["keys"]}
    own_keys = transaction.execute(select(tables.keys)).mappings().all()
    for name in _CARRIED_COUNTERS:
        setattr(counters, name, service["counters"][name])
    for table in OF_THE_SERVICE:
        transaction.execute(delete(table))
        if service[table.name]:
            transaction.execute(insert(table), service[table.name])
    for key in own_keys:
        if key["digest"] not in digests:
            counters.key += 1
            transaction.execute(insert(tables.keys), {**key, "id": counters.key})
    counters.id_epoch += 1
    transaction.change.everything = True
    if counters.erased_until:  # One may have been waiting when the copy was taken.
        jobs.request(transaction, jobs.JobKind.SCRUB)


def write_feedback(connection: Connection, table: Table, columns: bulk.Columns) -> None:
    may_be_stored = np.zeros(len(columns["user_id"]), np.bool_)
    bulk.merge(connection, table, columns, may_be_stored, "DO NOTHING")


def write_rows(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    connection.execute(insert(table), rows)
