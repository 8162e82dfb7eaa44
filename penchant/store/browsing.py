"""What an operator looks at: sums over all the data, a search, and one user's rows."""

from typing import Any

from sqlalchemy import Connection, Table, Text, cast, func, literal, null, or_, select

from penchant.store import entities
from penchant.store.tables import events, items, ratings, users
from penchant.times import DAY, EARLIEST


def by_day(connection: Connection, table: Table) -> dict[int, int]:
    """How many timed rows there are, by the start of their day."""
    query = f"""
        SELECT (time - ({EARLIEST})) / {DAY}, count(*) FROM {table.name}
        WHERE time >= {EARLIEST} GROUP BY 1
    """
    return {EARLIEST + day * DAY: count for day, count in connection.exec_driver_sql(query)}


def by_rating(connection: Connection) -> dict[float, int]:
    query = select(ratings.c.rating, func.count()).group_by(ratings.c.rating)
    return {rating: count for rating, count in connection.execute(query)}  # noqa: C416


def search(connection: Connection, table: Table, text: str, limit: int) -> list[dict[str, Any]]:
    """The one with this id, and then any whose id or attributes hold the text."""
    is_exact = table.c.external_id == text
    fields = table.c.external_id, cast(table.c.attributes, Text)
    holds = or_(*(each.icontains(text, autoescape=True) for each in fields))
    others = select(table).where(holds, ~is_exact).order_by(table.c.id).limit(limit)
    queries = select(table).where(is_exact), others
    return [dict(row) for query in queries for row in connection.execute(query).mappings()][:limit]


def feedback_of(connection: Connection, user: str, table: Table) -> list[dict[str, Any]]:
    """All of their ratings or events, as they arrived."""
    query = (
        select(literal(user).label("user"), items.c.external_id.label("item"), table)
        .join_from(table, items, items.c.id == table.c.item_id)
        .where(table.c.user_id == entities.get(connection, users, user)["id"])
    )
    return [dict(row) for row in connection.execute(query.order_by(table.c.arrival)).mappings()]


def latest_of(connection: Connection, user_id: int, limit: int) -> list[dict[str, Any]]:
    """Their ratings and events, newest first, with each item's attributes."""
    found = []
    for table, stated in (
        (ratings, (ratings.c.rating, null().label("type"))),
        (events, (null().label("rating"), events.c.type)),
    ):
        order = table.c.time, table.c.arrival
        query = (
            select(items.c.external_id.label("item"), items.c.attributes, *stated, *order)
            .join_from(table, items, items.c.id == table.c.item_id)
            .where(table.c.user_id == user_id)
            .order_by(*(each.desc() for each in order))
        )
        found += [dict(row) for row in connection.execute(query.limit(limit)).mappings()]
    return sorted(found, key=lambda row: (row["time"], row["arrival"]), reverse=True)[:limit]
