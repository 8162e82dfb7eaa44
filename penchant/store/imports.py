"""Imports: staged in the database, committed by one row, then applied a short chunk at a time.

Killed before that row, an import leaves no data. Killed after it, any other process can finish it,
since a chunk is applied and deleted in one transaction. Live writes get a turn between chunks.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, bindparam, delete, func, insert, select

from penchant import times
from penchant.arrays import Longs
from penchant.attributes import Description
from penchant.errors import Conflict
from penchant.events import NewEvents
from penchant.feedback import IdColumn, NewRatings
from penchant.store import entities, events, ids, ratings, settings, tables, tombstones
from penchant.store.database import Database
from penchant.store.overrides import Overrides
from penchant.store.tables import import_chunks, import_overrides, imports
from penchant.store.transaction import Transaction

STAGING_EXPIRES = times.DAY
_STAGED_BYTES_PER_TURN = 1_000_000
_NAMES_PER_CHUNK = 20_000
_ABANDONED_AFTER_SECONDS = 1.5
_RATING_ROW = np.dtype(
    [("user", "<i4"), ("item", "<i4"), ("rating", "<f8"), ("time", "<i8"), ("place", "<u4")]
)
_EVENT_ROW = np.dtype("<i4,<i4,<i4,<i8,<f8,<i8,<i8")
_UNCOMMITTED = import_chunks.c.import_id.not_in(select(imports.c.id))


class ChunkKind(StrEnum):
    RATINGS = "ratings"
    EVENTS = "events"
    USERS = "users"
    ITEMS = "items"
    SYNCED_ITEMS = "synced items"
    ABSENT_ITEMS = "absent items"
    USER_NAMES = "user names"
    ITEM_NAMES = "item names"


_NAMES = ChunkKind.USER_NAMES, ChunkKind.ITEM_NAMES  # They stay until the import's end.
_IS_OF_IMPORT = import_chunks.c.import_id == bindparam("import")
_OLDEST = select(imports).order_by(imports.c.first_arrival).limit(1)
_NEXT_NUMBER = (
    select(import_chunks.c.number)
    .where(_IS_OF_IMPORT, *(import_chunks.c.kind != kind for kind in _NAMES))
    .order_by(import_chunks.c.number)
    .limit(1)
)
_TAKE_NEXT = (
    delete(import_chunks)
    .where(_IS_OF_IMPORT, import_chunks.c.number == _NEXT_NUMBER.correlate(None).scalar_subquery())
    .returning(import_chunks.c.kind, import_chunks.c.payload)
)


class Chunk(NamedTuple):
    kind: ChunkKind
    payload: bytes


def names_chunks(users: list[str], items: list[str]) -> Iterator[Chunk]:
    """Ids are spelled out once, here. Chunks of ratings and events hold only their places."""
    for kind, names in zip(_NAMES, (users, items), strict=True):
        for first in range(0, len(names), _NAMES_PER_CHUNK):
            yield Chunk(kind, orjson.dumps(names[first : first + _NAMES_PER_CHUNK]))


def ratings_chunks(every: NewRatings, places: Longs, size: int) -> Iterator[Chunk]:
    """Of the rows at these places."""
    for first in range(0, len(places), size):
        new = every.at(own := places[first : first + size])
        columns: list[Any] = [new.users.codes, new.items.codes, new.values, new.times, own]
        yield Chunk(ChunkKind.RATINGS, np.rec.fromarrays(columns, _RATING_ROW).tobytes())


class _Memory:
    """What one process keeps from one chunk to the next."""

    def __init__(self) -> None:
        self.mentions = ids.Mentions()
        self._import_id, self._names = "", list[list[str]]()

    def names(self, connection: Connection, import_id: str) -> list[list[str]]:
        """Of users, and of items."""
        if import_id != self._import_id:
            self._import_id = import_id
            self._names = [_read_names(connection, import_id, kind) for kind in _NAMES]
        return self._names


def _read_ratings(payload: bytes, names: list[list[str]]) -> tuple[NewRatings, Longs]:
    """And their places in the file."""
    rows = np.frombuffer(payload, _RATING_ROW)
    users, items = map(IdColumn, names, (rows["user"].copy(), rows["item"].copy()), strict=True)
    return NewRatings(users, items, rows["rating"], rows["time"]), rows["place"].astype(np.int64)


def _read_names(connection: Connection, import_id: str, kind: ChunkKind) -> list[str]:
    columns = import_chunks.c
    query = select(columns.payload).where(columns.import_id == import_id, columns.kind == kind)
    found = connection.scalars(query.order_by(columns.number))
    return [name for payload in found for name in orjson.loads(payload)]


def events_chunk(new: NewEvents, places_in_file: Longs) -> Chunk:
    named = new.users, new.items, new.types
    codes: list[Any] = [each.codes for each in named]
    rows = np.rec.fromarrays([*codes, new.keys, new.values, new.times, places_in_file], _EVENT_ROW)
    texts = orjson.dumps([new.types.distinct, new.texts])
    return Chunk(ChunkKind.EVENTS, texts + b"\n" + rows.tobytes())


def _read_events(payload: bytes, names: list[list[str]]) -> tuple[NewEvents, Longs]:
    line, _, packed = payload.partition(b"\n")
    (type_names, texts), rows = orjson.loads(line), np.frombuffer(packed, _EVENT_ROW)
    *codes, keys, values, moments, places = (rows[f"f{place}"].copy() for place in range(7))
    users, items, types = map(IdColumn, [*names, type_names], codes, strict=True)
    return NewEvents(users, items, types, keys, values, moments, texts), places


def descriptions_chunk(kind: ChunkKind, descriptions: list[Description]) -> Chunk:
    return Chunk(kind, orjson.dumps(descriptions))


def stage(database: Database, import_id: str, chunks: Iterable[Chunk]) -> int:
    """Returns how many chunks there are."""
    count = 0
    waiting: list[dict[str, object]] = []
    size = 0
    for count, chunk in enumerate(chunks, 1):
        place = {"import_id": import_id, "number": count, "staged_at": times.now()}
        waiting.append(place | chunk._asdict())
        size += len(chunk.payload)
        if size >= _STAGED_BYTES_PER_TURN:
            _write_chunks(database, waiting)
            waiting, size = [], 0
    if waiting:
        _write_chunks(database, waiting)
    return count


def _write_chunks(database: Database, rows: list[dict[str, object]]) -> None:
    with database.locked(durable=False) as connection:  # The import's commit makes them so.
        connection.execute(insert(import_chunks), rows)


def commit(transaction: Transaction, import_id: str, chunk_count: int, row_count: int) -> int:
    """Returns the arrival number of the file's first row."""
    if _chunks_left(transaction.connection, [import_id]) != chunk_count:
        raise Conflict("The import took so long that its staged rows expired; nothing was written.")
    first_arrival = transaction.counters.take_arrivals(row_count)
    if chunk_count:
        transaction.execute(insert(imports).values(id=import_id, first_arrival=first_arrival))
    return first_arrival


def discard(database: Database, import_id: str) -> None:
    """Drop an import's chunks, unless it was committed."""
    with database.locked() as connection:
        is_own = import_chunks.c.import_id == import_id
        connection.execute(delete(import_chunks).where(is_own, _UNCOMMITTED))


def pending(connection: Connection) -> int:
    """How many chunks of committed imports are still to be applied."""
    committed = list(connection.scalars(select(imports.c.id)))
    return _chunks_left(connection, committed) if committed else 0


def _chunks_left(connection: Connection, import_ids: list[str]) -> int:
    counting = select(func.count()).where(import_chunks.c.import_id.in_(import_ids))
    return connection.execute(counting).scalar_one()


def finish(database: Database, after_chunk: Callable[[], None] = lambda: None) -> None:
    """Apply every committed import, oldest first. Several processes may do so at once."""
    memory = _Memory()
    while True:
        # The staged chunks are durable, so a power cut would only have them applied again.
        with database.writing(durable=False) as transaction:
            if not _apply_next_chunk(transaction, memory):
                break
        after_chunk()
    database.refresh_statistics()
    database.empty_write_ahead_log()  # The chunks may have named an erased user.


@contextmanager
def settled(database: Database, after_chunk: Callable[[], None]) -> Iterator[Connection]:
    """A view in which no import is half applied."""
    while True:
        with database.reading() as connection:
            if not pending(connection):
                yield connection
                return
        finish(database, after_chunk)


def finish_abandoned(database: Database, after_chunk: Callable[[], None] = lambda: None) -> None:
    """Finish imports that no process is working on, and drop staging that was never committed."""
    expired = _UNCOMMITTED & (import_chunks.c.staged_at < times.now() - STAGING_EXPIRES)
    with database.reading() as connection:
        before = pending(connection)
        forsaken = connection.scalar(select(import_chunks.c.import_id).where(expired).limit(1))
    if forsaken:
        discard(database, forsaken)
    if before:
        time.sleep(_ABANDONED_AFTER_SECONDS)
        with database.reading() as connection:
            is_stuck = pending(connection) == before
        if is_stuck:
            finish(database, after_chunk)


def _apply_next_chunk(transaction: Transaction, memory: _Memory) -> bool:
    if (oldest := transaction.execute(_OLDEST).first()) is None:
        return False
    own, mentions = {"import": oldest.id}, memory.mentions
    chunk = transaction.execute(_TAKE_NEXT, own).one()
    overrides = Overrides(transaction.connection, oldest.first_arrival - 1)
    names = memory.names(transaction.connection, oldest.id)
    if chunk.kind == ChunkKind.RATINGS:
        new, places = _read_ratings(chunk.payload, names)
        if len(standing := overrides.standing_ratings(new)) < len(new):
            new, places = new.at(standing), places[standing]
        ratings.apply(transaction, new, oldest.first_arrival + places, mentions)
    elif chunk.kind == ChunkKind.EVENTS:
        acts, places = _read_events(chunk.payload, names)
        _apply_events(transaction, acts, oldest.first_arrival + places, overrides, mentions)
    else:
        _apply_descriptions(transaction, Chunk._make(chunk), overrides)
    if transaction.connection.scalar(_NEXT_NUMBER, own) is None:
        transaction.execute(delete(import_chunks).where(_IS_OF_IMPORT), own)
        transaction.execute(delete(imports).where(imports.c.id == oldest.id))
        transaction.execute(delete(import_overrides).where(~select(imports).exists()))
    return True


def _apply_events(
    transaction: Transaction,
    new: NewEvents,
    arrivals: Longs,
    overrides: Overrides,
    mentions: ids.Mentions,
) -> None:
    if len(standing := overrides.standing_events(new)) < len(new):
        new, arrivals = new.at(standing), arrivals[standing]
    events.apply(transaction, new, arrivals, mentions, settings.read(transaction.connection))


def _apply_descriptions(transaction: Transaction, chunk: Chunk, overrides: Overrides) -> None:
    table = tables.users if chunk.kind == ChunkKind.USERS else tables.items
    given = [Description(**each) for each in orjson.loads(chunk.payload)]
    standing = overrides.standing_descriptions(table, given)
    if table is tables.users and transaction.counters.erased_until:
        erased = tombstones.not_back(transaction.connection, [each.id for each in standing])
        standing = [each for each in standing if each.id not in erased]
    if chunk.kind == ChunkKind.ABSENT_ITEMS:
        absent = [each.id for each in standing if not overrides.has_set_hidden(each.id)]
        entities.hide_for_sync(transaction, absent)
    else:
        entities.apply(transaction, table, standing, from_sync=chunk.kind == ChunkKind.SYNCED_ITEMS)
