"""Users' ratings and attributes, read on the request path."""

from collections.abc import Collection
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson

from penchant.feedback import Histories
from penchant.store.database import Database

# One row a user, not one a rating: each row costs the driver more than packing a rating does.
# SQLite also prints a whole number several times faster than a float.
_ON_SQLITE = """
    SELECT external_id, id, attributes, (
        SELECT group_concat(item_id) || ' ' || group_concat(time) || ' ' || group_concat(
            CASE CAST(rating AS integer) WHEN rating THEN CAST(rating AS integer) ELSE rating END
        )
        FROM ratings WHERE user_id = id
    )
    FROM users WHERE external_id IN (SELECT value FROM json_each(?))
"""
_ON_POSTGRES = """
    SELECT external_id, id, attributes::text, (
        SELECT string_agg(int4send(item_id) || float8send(rating) || int8send(time), '')
        FROM ratings WHERE user_id = id
    )
    FROM users WHERE external_id = ANY(ARRAY(SELECT json_array_elements_text(?::json)))
"""
_AS_SENT = np.dtype(">i4,>f8,>i8")


class Found(NamedTuple):
    """The users who exist, all in one order."""

    external_ids: list[str]
    internal_ids: list[int]
    histories: Histories


def read(database: Database, users: Collection[str]) -> Found:
    query, parse = (_ON_SQLITE, _from_text) if database.file else (_ON_POSTGRES, _from_bytes)
    found = database.fetch(query, [orjson.dumps(list(users)).decode()])
    counts, (items, values, times) = parse([row[3] for row in found])
    histories = Histories(
        np.array([0, *accumulate(counts)]),
        np.array(items, np.int32),
        np.array(values, np.float64),
        np.array(times, np.int64),
        {place: orjson.loads(row[2]) for place, row in enumerate(found) if row[2] != "{}"},
    )
    return Found([row[0] for row in found], [row[1] for row in found], histories)


def _from_text(packed: list[str | None]) -> tuple[list[int], list[Any]]:
    counts = [each.count(",") // 3 + 1 if each else 0 for each in packed]
    columns = [each.split(" ") for each in packed if each]
    items, times, values = (",".join([each[at] for each in columns]) for at in range(3))
    whole = partial(np.fromstring, dtype=np.int64, sep=",")  # It is slow on floats.
    return counts, [whole(items), orjson.loads(f"[{values}]"), whole(times)]


def _from_bytes(packed: list[bytes | None]) -> tuple[list[int], list[Any]]:
    table = np.frombuffer(b"".join(filter(None, packed)), _AS_SENT)
    counts = [len(each or b"") // _AS_SENT.itemsize for each in packed]
    return counts, [table["f0"], table["f1"], table["f2"]]
