"""Ratings: one for each pair of a user and an item, the latest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, select, true, tuple_

from penchant.arrays import Longs
from penchant.errors import InvalidRow
from penchant.feedback import NewRatings, Tallies, latest_of_each_pair
from penchant.store import bulk, ids, overrides, settings
from penchant.store.admission import admit
from penchant.store.tables import items, ratings, users
from penchant.store.transaction import Transaction

# An identical rating leaves the row alone, so that importing twice changes nothing.
_IF_LATER = """
    DO UPDATE
    SET rating = excluded.rating, time = excluded.time, arrival = excluded.arrival,
        recommendation = coalesce(excluded.recommendation, ratings.recommendation)
    WHERE excluded.time > ratings.time OR (
        excluded.time = ratings.time
        AND excluded.arrival > ratings.arrival
        AND excluded.rating <> ratings.rating
    )
"""


class Outcome(NamedTuple):
    accepted: int
    duplicates: int = 0  # ratings that the same write overrode, or events that were stored already
    dropped: int = 0  # rows about deleted items, or from before their user's erasure


class StoredRating(NamedTuple):
    user: str
    item: str
    rating: float
    time: int
    recommendation: str | None
    user_id: int
    item_id: int


def save(
    transaction: Transaction, new: NewRatings, recommendations: Sequence[str | None] = ()
) -> Outcome:
    scale = settings.read(transaction.connection).scale
    for index in np.flatnonzero((new.values < scale.lowest) | (new.values > scale.highest)):
        problem = f"{new.values[index]:g} is outside the scale {scale}; PATCH /settings changes it"
        raise InvalidRow(int(index), "rating", problem)
    arrivals = transaction.counters.take_arrivals(len(new)) + np.arange(len(new))
    return apply(transaction, new, arrivals, ids.Mentions(), recommendations)


def apply(
    transaction: Transaction,
    new: NewRatings,
    arrivals: Longs,
    mentions: ids.Mentions,
    recommendations: Sequence[str | None] = (),
) -> Outcome:
    """Write ratings that are known to be valid."""
    last_user = transaction.counters.user
    live, user_ids, item_ids = admit(transaction, new, mentions)
    standing = latest_of_each_pair(user_ids, item_ids, new.times[live])
    rows = live[standing]
    columns: bulk.Columns = {
        "user_id": user_ids[standing],
        "item_id": item_ids[standing],
        "rating": new.values[rows],
        "time": new.times[rows],
        "arrival": arrivals[rows],
    }
    if any(recommendations):
        columns["recommendation"] = [recommendations[row] for row in rows.tolist()]
    may_be_stored = user_ids[standing] <= last_user
    if changed := bulk.merge(transaction.connection, ratings, columns, may_be_stored, _IF_LATER):
        transaction.counters.data_changes += changed
        transaction.change.users.update(np.unique(user_ids).tolist())
    return Outcome(len(standing), len(live) - len(standing), len(new) - len(live))


def remove(transaction: Transaction, *, user: str | None = None, item: str | None = None) -> None:
    doomed = delete(ratings).where(*ids.about(ratings, user, item)).returning(ratings.c.user_id)
    raters = transaction.execute(doomed).scalars().all()
    transaction.counters.data_changes += len(raters)
    transaction.change.users.update(raters)
    if user is not None and item is not None:
        overrides.note_unrated(transaction, user, item)


def page(
    connection: Connection,
    user: str | None,
    item: str | None,
    after: tuple[int, int],
    limit: int,
    *,
    with_hidden: bool,
) -> list[StoredRating]:
    pair = ratings.c.user_id, ratings.c.item_id
    stated = ratings.c.rating, ratings.c.time, ratings.c.recommendation
    found = connection.execute(
        select(users.c.external_id, items.c.external_id, *stated, *pair)
        .join_from(ratings, users, users.c.id == ratings.c.user_id)
        .join(items, items.c.id == ratings.c.item_id)
        .where(*ids.about(ratings, user, item), tuple_(*pair) > after)
        .where(true() if with_hidden else ~items.c.hidden)
        .order_by(*pair)
        .limit(limit)
    )
    return [StoredRating(*row) for row in found]


def tallies(connection: Connection) -> Tallies:
    query = "SELECT item_id, rating, count(*) FROM ratings GROUP BY item_id, rating"
    return Tallies(*bulk.read_columns(connection, query, "i4,f8,i8"))
