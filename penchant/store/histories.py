"""Users' ratings, events and attributes, for requests and for retrains."""

from collections.abc import Collection
from functools import cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson

from penchant.activity import NO_CONTEXT, Activity, Context, Log, context_of
from penchant.arrays import Doubles, Ints, Longs
from penchant.feedback import IdColumn, Ratings
from penchant.store import bulk, lookups
from penchant.store.database import Database

# One row a user, not one a rating: each row costs the driver more than packing a rating does.
# SQLite also prints a whole number several times faster than a float.
_PACKED_BY_SQLITE = """
    group_concat(item_id) || ' ' || group_concat(time) || ' ' || group_concat(arrival) || ' ' ||
    group_concat(CASE CAST({0} AS integer) WHEN {0} THEN CAST({0} AS integer) ELSE {0} END)
"""
_ON_SQLITE = """
    SELECT external_id, id, attributes,
        (SELECT {ratings} FROM ratings WHERE user_id = id {only}),
        (
            SELECT {events} || char(30) || group_concat({kind}, char(31))
            FROM events WHERE user_id = id {only}
        )
    FROM users
"""
_PACKED_BY_POSTGRES = """
    string_agg(int4send(item_id) || float8send({0}) || int8send(time) || int8send(arrival), '')
"""
_ON_POSTGRES = """
    SELECT external_id, id, attributes::text,
        (SELECT {ratings} FROM ratings WHERE user_id = id {only}),
        (
            SELECT {events} || convert_to(chr(30) || string_agg({kind}, chr(31)), 'UTF8')
            FROM events WHERE user_id = id {only}
        )
    FROM users
"""
_RECENT_PAIRS = """
    AND item_id IN (
        SELECT item_id FROM ratings WHERE user_id = id AND time >= ?
        UNION ALL SELECT item_id FROM events WHERE user_id = id AND time >= ?
    )
"""
_END, _BETWEEN = "\x1e\x1f"  # of the numbers; and types, each with any context as JSON
_AS_SENT = np.dtype(">i4,>f8,>i8,>i8")


class Found(NamedTuple):
    """The users who exist, all in one order."""

    external_ids: list[str]
    internal_ids: list[int]
    activity: Activity


def read(database: Database, users: Collection[str]) -> Found:
    return _read(database, "external_id", users)


def read_by_id(database: Database, users: Collection[int], *, with_contexts: bool = False) -> Found:
    return _read(database, "id", users, with_contexts)


def read_recent(database: Database, users: Collection[int], since: int) -> Activity:
    """All of their rows about the items that they have rated or acted on since then."""
    return _read(database, "id", users, since=since).activity


def latest_times(database: Database) -> tuple[Ints, Longs]:
    """Users, and when they last rated or acted, latest first. One user may stand twice."""
    query = """
        SELECT user_id, max(time) FROM ratings GROUP BY user_id
        UNION ALL SELECT user_id, max(time) FROM events GROUP BY user_id
    """
    with database.reading() as connection:
        users, times = bulk.read_columns(connection, query, "i4,i8")
    order = np.argsort(-times)
    return users[order], times[order]


def meetings(database: Database, items: Ints) -> tuple[Ints, Ints, Doubles]:
    """Who met these items: a user, an item, and the rating or else NaN. It scans both tables."""
    among = f"item_id IN ({','.join(map(str, items.tolist()))})"
    query = f"""
        SELECT user_id, item_id, rating FROM ratings WHERE {among}
        UNION ALL SELECT user_id, item_id, NULL FROM events WHERE {among} GROUP BY user_id, item_id
    """
    with database.reading() as connection:
        users, met, ratings = bulk.read_columns(connection, query, "i4,i4,f8")
    return users, met, ratings


@cache
def _query(is_embedded: bool, with_contexts: bool, is_recent: bool) -> str:
    query, packed = (
        (_ON_SQLITE, _PACKED_BY_SQLITE) if is_embedded else (_ON_POSTGRES, _PACKED_BY_POSTGRES)
    )
    ratings, events = packed.format("rating"), packed.format("value")
    kind = "type || coalesce(context, '')" if with_contexts else "type"
    return query.format(ratings=ratings, events=events, kind=kind, only=_RECENT_PAIRS * is_recent)


def _read(
    database: Database,
    key: str,
    users: Collection[Any],
    with_contexts: bool = False,
    since: int | None = None,
) -> Found:
    query = _query(database.is_embedded, with_contexts, since is not None)
    found = lookups.fetch_among(database, query, key, users, *[since] * query.count("?"))
    user_ids, parse = [row[1] for row in found], _from_text if database.file else _from_bytes
    counts, (items, values, times, arrivals) = parse([row[3] for row in found])
    raters = np.array(user_ids, np.int32).repeat(counts)
    log = Log.of_ratings(Ratings(raters, items, values, times), arrivals)
    if any(row[4] for row in found):
        mark = _END if database.file else _END.encode()
        packed = [row[4].rpartition(mark) if row[4] else (None, None, None) for row in found]
        names = [each if database.file else each.decode() for _, _, each in packed if each]
        more, columns = parse([each for each, _, _ in packed])
        actors = np.array(user_ids, np.int32).repeat(more)
        log = log.with_events([actors, *columns], *_kinds(_BETWEEN.join(names).split(_BETWEEN)))
        places = np.tile(np.arange(len(found)), 2).repeat(counts + more)
        log = log.at(np.argsort(places, kind="stable"))
        counts = [sum(both) for both in zip(counts, more, strict=True)]
    attributes = {place: orjson.loads(row[2]) for place, row in enumerate(found) if row[2] != "{}"}
    activity = Activity(np.array([0, *accumulate(counts)]), log, attributes)
    return Found([row[0] for row in found], user_ids, activity)


def _kinds(texts: list[str]) -> tuple[IdColumn, tuple[list[Context], Ints]]:
    distinct, codes = IdColumn.of(texts)
    parted = [text.partition("{") for text in distinct]
    types = IdColumn.of(name for name, _, _ in parted)
    contexts = [
        context_of(orjson.loads("{" + rest)) if rest else NO_CONTEXT for _, _, rest in parted
    ]
    return IdColumn(types.distinct, types.codes[codes]), (contexts, codes)


def _from_text(packed: list[Any]) -> tuple[list[int], list[Any]]:
    counts = [each.count(",") // 4 + 1 if each else 0 for each in packed]
    columns = [each.split(" ") for each in packed if each]
    items, times, arrivals, values = (",".join([each[at] for each in columns]) for at in range(4))
    whole = partial(np.fromstring, dtype=np.int64, sep=",")  # It is slow on floats.
    numbers = np.array(orjson.loads(f"[{values}]"), np.float64)
    return counts, [whole(items).astype(np.int32), numbers, whole(times), whole(arrivals)]


def _from_bytes(packed: list[Any]) -> tuple[list[int], list[Any]]:
    table = np.frombuffer(b"".join(filter(None, packed)), _AS_SENT)
    counts = [len(each or b"") // _AS_SENT.itemsize for each in packed]
    kinds = np.int32, np.float64, np.int64, np.int64
    return counts, [table[f"f{place}"].astype(kind) for place, kind in enumerate(kinds)]
