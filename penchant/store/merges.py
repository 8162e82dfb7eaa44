"""Moving one user's history to another, as when a visitor signs in."""

from sqlalchemy import text

from penchant.attributes import Description
from penchant.store import entities, ids
from penchant.store.tables import users
from penchant.store.transaction import Transaction

_COPY_RATINGS = text("""
    INSERT INTO ratings (user_id, item_id, rating, time, arrival, recommendation)
    SELECT :target, item_id, rating, time, arrival, recommendation
    FROM ratings WHERE user_id = :source
    ON CONFLICT (user_id, item_id) DO UPDATE
    SET rating = excluded.rating, time = excluded.time, arrival = excluded.arrival,
        recommendation = excluded.recommendation
    WHERE (excluded.time, excluded.arrival) > (ratings.time, ratings.arrival)
""")
_EVENT = "item_id, type, key, value, time, arrival, event_id, session, context, recommendation"
_COPY_EVENTS = text(f"""
    INSERT INTO events (user_id, {_EVENT})
    SELECT :target, {_EVENT} FROM events WHERE user_id = :source
    ON CONFLICT DO NOTHING
""")


def merge(transaction: Transaction, source: str, target: str) -> None:
    """The later of two ratings stands, and so do the target's own attributes."""
    connection = transaction.connection
    if not ids.find(connection, users, [source]):
        return
    both = {"source": ids.of_user(transaction, source), "target": ids.of_user(transaction, target)}
    transaction.execute(_COPY_RATINGS, both)
    transaction.execute(_COPY_EVENTS, both)
    transaction.change.users.add(both["target"])
    given, own = (entities.get(connection, users, each)["attributes"] for each in (source, target))
    if given:
        entities.apply(transaction, users, [Description(target, given | own)])
    # Not an erasure: rows that a running import still has for the source must not be lost.
    entities.remove(transaction, users, source)
