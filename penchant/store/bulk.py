"""Many rows in one statement: the places where the two databases need different SQL."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    JSON,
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


def insert_columns(connection: Connection, statement: str, columns: Sequence[Any]) -> int:
    """Run `statement`, its `{rows}` standing for these columns. Returns how many rows changed.

    A column is an array of numbers, or a list of text.
    """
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


def are_stored(connection: Connection, table: Table, keys: Sequence[NDArray[Any]]) -> Flags:
    """On PostgreSQL: which of these primary keys, given as columns, the table has."""
    arrays, literals = zip(*map(_as_postgres_array, keys), strict=True)
    names = table.primary_key.columns.keys()
    is_same = " AND ".join(f"stored.{name} = asked.{name}" for name in names)
    query = f"""
        SELECT place - 1 FROM unnest({", ".join(arrays)}) WITH ORDINALITY
            AS asked ({", ".join(names)}, place),
        LATERAL (SELECT FROM {table.name} AS stored WHERE {is_same} LIMIT 1) AS found
    """
    is_stored = np.zeros(len(keys[0]), np.bool_)
    is_stored[list(connection.exec_driver_sql(query, literals).scalars())] = True
    return is_stored


def copy_columns(connection: Connection, table: Table, columns: Sequence[NDArray[Any]]) -> None:
    """On PostgreSQL, and for new rows only. `columns` has the table's first few, all numbers."""
    fields: list[NDArray[Any]] = [np.full(len(columns[0]), len(columns), np.int16)]
    for column in columns:
        fields += [np.full(len(column), column.itemsize, np.int32), column]
    rows = np.rec.fromarrays(fields, [("", each.dtype.newbyteorder(">")) for each in fields])
    names, driver = (
        ", ".join(table.c.keys()[: len(columns)]),
        connection.connection.driver_connection,
    )
    statement = f"COPY {table.name} ({names}) FROM STDIN (FORMAT binary)"
    with driver.cursor().copy(statement) as copy:  # type: ignore[union-attr]
        copy.write(_COPY_BEGINS + rows.tobytes() + _COPY_ENDS)


def _as_postgres_array(column: Any) -> tuple[str, str]:
    """The SQL for one parameter, and its value."""
    listed = orjson.dumps(column, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    if isinstance(column, list):
        return "ARRAY(SELECT json_array_elements_text(%s::json))", listed
    return f"%s::{_POSTGRES_TYPES[column.dtype.name]}[]", f"{{{listed[1:-1]}}}"


def read_columns(connection: Connection, query: str, row_type: str) -> list[NDArray[Any]]:
    """A large result as one array a column, never as a list of rows."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "sqlite":
        table = np.fromiter(driver.execute(query), np.dtype(row_type))
    else:
        with driver.cursor("columns", binary=True) as cursor:
            cursor.itersize = 50_000
            table = np.fromiter(cursor.execute(query), np.dtype(row_type))
    return [table[name].copy() for name in table.dtype.names or ()]
