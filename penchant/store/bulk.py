"""Many rows in one statement: the places where the two databases need different SQL."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Executable,
    Result,
    Table,
    Text,
    any_,
    bindparam,
    cast,
    func,
    literal,
    select,
)

from penchant.arrays import Flags
from penchant.feedback import IdColumn

Columns = dict[str, Any]  # by name: an array of numbers, or a list of text

WORTH_COPYING = 300  # rows; PostgreSQL copies new ones three times as fast as it upserts them
_VALUES_PER_STATEMENT = 250
_POSTGRES_TYPES = {"int32": "integer", "int64": "bigint", "float64": "float8"}
_COPY_BEGINS, _COPY_ENDS = b"PGCOPY\n\xff\r\n" + bytes(9), b"\xff\xff"


def among(
    connection: Connection, column: ColumnElement[Any], values: Collection[str | int]
) -> ColumnElement[bool]:
    """`column IN values` as a single parameter, however many values there are."""
    return _among(connection.dialect.name, column, literal(_as_json(values), Text))


def select_among(
    connection: Connection,
    column: ColumnElement[Any],
    values: Collection[str | int],
    *wanted: ColumnElement[Any],
) -> Result[Any]:
    """The same as a whole query, built only once: building costs more than a small look-up."""
    query = _select_among(connection.dialect.name, column, wanted)
    return connection.execute(query, {"listed": _as_json(values)})


@cache
def _select_among(
    dialect: str, column: ColumnElement[Any], wanted: tuple[ColumnElement[Any], ...]
) -> Executable:
    return select(*wanted).where(_among(dialect, column, bindparam("listed", type_=Text)))


def _among(
    dialect: str, column: ColumnElement[Any], listed: ColumnElement[str]
) -> ColumnElement[bool]:
    if dialect == "sqlite":
        return column.in_(select(func.json_each(listed).table_valued("value").c.value))
    values = select(cast(func.json_array_elements_text(cast(listed, JSON)), column.type))
    return column == any_(func.array(values.scalar_subquery()))


def insert_numbered(
    connection: Connection, table: Table, first_id: int, external_ids: Collection[str]
) -> None:
    if connection.dialect.name == "sqlite":
        rows = "SELECT ? + key, value FROM json_each(?)"
    else:
        listed = "json_array_elements_text(%s::json) WITH ORDINALITY"
        rows = f"SELECT %s + ordinality - 1, value FROM {listed}"
    statement = f"INSERT INTO {table.name} (id, external_id) {rows}"
    connection.exec_driver_sql(statement, (first_id, _as_json(external_ids)))


def _as_json(values: Collection[str | int]) -> str:
    return orjson.dumps(list(values)).decode()


def merge(
    connection: Connection, table: Table, columns: Columns, may_be_stored: Flags, on_conflict: str
) -> int:
    """Write rows whose primary keys differ from one another. Returns how many changed."""
    key, copied = table.primary_key.columns.keys(), 0
    if connection.dialect.name != "sqlite" and len(may_be_stored) >= WORTH_COPYING:
        is_stored = may_be_stored.copy()
        asked = _only({name: columns[name] for name in key}, may_be_stored)
        is_stored[may_be_stored] = _are_stored(connection, table, asked)
        copy_columns(connection, table, _only(columns, ~is_stored))
        copied, columns = int(np.sum(~is_stored)), _only(columns, is_stored)
    statement = f"""
        INSERT INTO {table.name} ({", ".join(columns)}) {{rows}}
        ON CONFLICT ({", ".join(key)}) {on_conflict}
    """
    return copied + insert_columns(connection, statement, list(columns.values()))


def _only(columns: Columns, is_kept: Flags) -> Columns:
    if is_kept.all():
        return columns
    rows = np.flatnonzero(is_kept)
    return {
        name: [column[row] for row in rows.tolist()] if isinstance(column, list) else column[rows]
        for name, column in columns.items()
    }


def insert_columns(connection: Connection, statement: str, columns: Sequence[Any]) -> int:
    """Run `statement`, its `{rows}` standing for these columns. Returns how many rows changed."""
    if not len(columns[0]):
        return 0
    cursor = connection.connection.cursor()
    if connection.dialect.name != "sqlite":
        arrays, literals = zip(*map(_as_postgres_array, columns), strict=True)
        rows = f"SELECT * FROM unnest({', '.join(arrays)})"
        cursor.execute(statement.format(rows=rows), literals)
        return cursor.rowcount

    # SQLite takes many rows in one VALUES about twice as fast as one row at a time.
    width, changed = len(columns), 0
    cells: list[object] = [None] * (width * len(columns[0]))
    for offset, column in enumerate(columns):
        cells[offset::width] = column if isinstance(column, list) else column.tolist()
    row = f"({','.join('?' * width)})"
    for start in range(0, len(cells), width * _VALUES_PER_STATEMENT):
        piece = cells[start : start + width * _VALUES_PER_STATEMENT]
        rows = "VALUES " + ",".join([row] * (len(piece) // width))
        cursor.execute(statement.format(rows=rows), piece)
        changed += cursor.rowcount
    return changed


def _are_stored(connection: Connection, table: Table, keys: Columns) -> Flags:
    """On PostgreSQL: which of these primary keys the table has."""
    arrays, literals = zip(*map(_as_postgres_array, keys.values()), strict=True)
    names = list(keys)
    is_same = " AND ".join(f"stored.{name} = asked.{name}" for name in names)
    query = f"""
        SELECT place - 1 FROM unnest({", ".join(arrays)}) WITH ORDINALITY
            AS asked ({", ".join(names)}, place),
        LATERAL (SELECT FROM {table.name} AS stored WHERE {is_same} LIMIT 1) AS found
    """
    is_stored = np.zeros(len(keys[names[0]]), np.bool_)
    is_stored[list(connection.exec_driver_sql(query, literals).scalars())] = True
    return is_stored


def copy_columns(connection: Connection, table: Table, columns: Columns) -> None:
    """On PostgreSQL, and for new rows only."""
    driver: Any = connection.connection.driver_connection
    statement = f"COPY {table.name} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    with driver.cursor().copy(statement) as copy:
        copy.write(_COPY_BEGINS + _as_copy_rows(list(columns.values())) + _COPY_ENDS)


def append_rows(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Whole rows of any types. One whose `id`, which comes first, is taken is left out."""
    if connection.dialect.name == "sqlite":
        columns = list(map(list, zip(*rows, strict=True)))
        insert_columns(connection, f"INSERT OR IGNORE INTO {table.name} {{rows}}", columns)
        return
    new = {row[0]: row for row in rows}
    for taken in select_among(connection, table.c.id, new, table.c.id).scalars():
        del new[taken]
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
        for row in new.values():
            copy.write_row(row)


def _as_copy_rows(columns: list[Any]) -> bytes:
    """A row is its count of cells, and then each cell's size and bytes. Null has a size of -1."""
    count = len(columns[0])
    fields: list[NDArray[Any]] = [np.full(count, len(columns), np.int16)]
    for column in columns:
        if isinstance(column, list):
            distinct, codes = IdColumn.of(column)
            encoded = [(each or "").encode() for each in distinct]
            sizes = np.array([len(each) or -1 for each in encoded], np.int32)
            fields += [sizes[codes], np.array(encoded, np.bytes_)[codes]]
        else:
            fields += [np.full(count, column.itemsize, np.int32), column]
    rows = np.rec.fromarrays(fields, [("", each.dtype.newbyteorder(">")) for each in fields])
    cells = np.asarray(rows).view(np.uint8).reshape(count, rows.itemsize)
    is_used, first = np.ones(cells.shape, np.bool_), 0
    for field in fields:  # NumPy pads text with NULs, which no stored text holds.
        own = slice(first, first := first + field.itemsize)
        if field.dtype.kind == "S":
            is_used[:, own] = cells[:, own]
    return (cells if is_used.all() else cells[is_used]).tobytes()


def _as_postgres_array(column: Any) -> tuple[str, str]:
    """The SQL for one parameter, and its value."""
    listed = orjson.dumps(column, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    if isinstance(column, list):
        return "ARRAY(SELECT json_array_elements_text(%s::json))", listed
    return f"%s::{_POSTGRES_TYPES[column.dtype.name]}[]", f"{{{listed[1:-1]}}}"


def read_columns(connection: Connection, query: str, row_type: str) -> list[NDArray[Any]]:
    """A large result as one array a column, never as a list of rows."""
    with streaming(connection, query) as cursor:
        table = np.fromiter(cursor, np.dtype(row_type))
    return [table[name].copy() for name in table.dtype.names or ()]


@contextmanager
def streaming(connection: Connection, query: str) -> Iterator[Any]:
    """The driver's own cursor, which holds only a part of the result at a time."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "sqlite":
        cursor = driver.cursor()
    else:
        cursor = driver.cursor("streaming", binary=True)
        cursor.itersize = 50_000
    with closing(cursor):
        yield cursor.execute(query)


def as_plain_value(column: Column[Any]) -> str:
    """The SQL for it, such that both drivers give the same."""
    kind = "text" if isinstance(column.type, JSON) else "integer" * isinstance(column.type, Boolean)
    return f'CAST("{column.name}" AS {kind})' if kind else f'"{column.name}"'
