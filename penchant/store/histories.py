"""Users' ratings, read on the request path."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import orjson

from penchant.arrays import Doubles, Ints
from penchant.store.database import Database

# One row a user, not one a rating: each row costs the driver more than each number costs JSON.
# SQLite also prints a whole number several times faster than a float.
_ON_SQLITE = """
    SELECT external_id, id, json_group_array(item_id),
        json_group_array(CASE CAST(rating AS integer) WHEN rating THEN CAST(rating AS integer)
            ELSE rating END)
    FROM users JOIN ratings ON user_id = id
    WHERE external_id IN (SELECT value FROM json_each(?)) GROUP BY external_id
"""
_ON_POSTGRES = """
    SELECT external_id, id, item_ids::text, given::text
    FROM users, LATERAL (
        SELECT json_agg(item_id) AS item_ids, json_agg(rating) AS given
        FROM ratings WHERE user_id = id
    ) AS history
    WHERE external_id = ANY(ARRAY(SELECT json_array_elements_text(?::json))) AND given IS NOT NULL
"""


class History(NamedTuple):
    user_id: int
    items: Ints
    values: Doubles


def read(database: Database, users: Collection[str]) -> dict[str, History]:
    """Users with no ratings are left out."""
    query = _ON_SQLITE if database.file else _ON_POSTGRES
    found = database.fetch(query, [orjson.dumps(list(users)).decode()])
    return {
        user: History(
            user_id,
            np.array(orjson.loads(items), np.int32),
            np.array(orjson.loads(values), np.float64),
        )
        for user, user_id, items, values in found
    }
