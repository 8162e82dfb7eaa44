"""Finding one user's lists in the log.

A plain index by user would have each list rewrite a page of its own, at ten times the cost of its
row. So lists are indexed by user within shelves, which fill one after another, and a search looks
into each.
"""

from sqlalchemy import ColumnElement, Connection, func, select

from penchant import showings
from penchant.store import bulk, lookups
from penchant.store.database import Database
from penchant.store.tables import lists

LISTS_PER_SHELF = 25_000
SEARCHED_IN_A_REQUEST = 160  # the latest

_FIRST, _LAST = (select(end(lists.c.shelf)).scalar_subquery() for end in (func.min, func.max))


def with_room(connection: Connection) -> int:
    last = connection.scalar(select(_LAST)) or 0
    count = connection.execute(select(func.count()).where(lists.c.shelf == last)).scalar_one()
    return last + (count >= LISTS_PER_SHELF)


def is_of(connection: Connection, user: str) -> ColumnElement[bool]:
    first, last = connection.execute(select(_FIRST, _LAST)).one()
    on_any = bulk.among(connection, lists.c.shelf, range(first or 0, (last or 0) + 1))
    return on_any & (lists.c.visitor == showings.visitor_of(user))


def latest_items(database: Database, user: str, since: int, most: int) -> dict[int, bytes]:
    """Of this user's latest lists, by id, on the request path."""
    [(last,)] = database.fetch("SELECT coalesce(max(shelf), 0) FROM lists")
    searched = range(max(last - SEARCHED_IN_A_REQUEST, 0), last + 1)
    query = "SELECT id, items FROM (SELECT * FROM lists WHERE visitor = ? AND id >= ?) AS own"
    own = showings.visitor_of(user), showings.first_id_at(since)
    latest = f"ORDER BY shelf DESC, id DESC LIMIT {most}"
    return dict(lookups.fetch_among(database, query, "shelf", searched, *own, then=latest))
