"""Moving one user's history to another, as when a visitor signs in."""

from sqlalchemy import text

from penchant.attributes import Description
from penchant.store import entities, ids, lists
from penchant.store.tables import users
from penchant.store.transaction import Transaction
from penchant.suspects import Ruling

_COPY_RATINGS = text("""
    INSERT INTO ratings (user_id, item_id, rating, time, arrival, recommendation)
    SELECT :target, item_id, rating, time, arrival, recommendation
    FROM ratings WHERE user_id = :source
    ON CONFLICT (user_id, item_id) DO UPDATE
    SET rating = excluded.rating, time = excluded.time, arrival = excluded.arrival,
        recommendation = coalesce(excluded.recommendation, ratings.recommendation)
    WHERE (excluded.time, excluded.arrival) > (ratings.time, ratings.arrival)
""")
_EVENT = "item_id, type, key, value, time, arrival, event_id, session, context, recommendation"
# An id is unique for one user only, so the two may have used one for different events.
_TELL_EVENTS_APART = text("""
    UPDATE events SET key = -arrival WHERE user_id = :source AND EXISTS (
        SELECT 1 FROM events AS own
        WHERE (own.user_id, own.item_id, own.type, own.key)
            = (:target, events.item_id, events.type, events.key)
        AND (own.value, coalesce(own.session, '')) <> (events.value, coalesce(events.session, ''))
    )
""")
_COPY_EVENTS = text(f"""
    INSERT INTO events (user_id, {_EVENT})
    SELECT :target, {_EVENT} FROM events WHERE user_id = :source
    ON CONFLICT DO NOTHING
""")
_CARRY_EXCLUSION = text(f"""
    INSERT INTO suspects (user_id, ruling)
    SELECT :target, ruling FROM suspects WHERE user_id = :source AND ruling = '{Ruling.EXCLUDED}'
    ON CONFLICT (user_id) DO UPDATE SET ruling = coalesce(suspects.ruling, excluded.ruling)
""")


def merge(transaction: Transaction, source: str, target: str) -> bool:
    """The later of two ratings stands, and so do the target's own attributes.

    Returns whether the source existed.
    """
    connection = transaction.connection
    lists.hand_over(transaction, source, target)
    if not ids.find(connection, users, [source]):
        return False
    both = {"source": ids.of_user(transaction, source), "target": ids.of_user(transaction, target)}
    for statement in (_COPY_RATINGS, _TELL_EVENTS_APART, _COPY_EVENTS, _CARRY_EXCLUSION):
        transaction.execute(statement, both)
    transaction.change.users.add(both["target"])
    given, own = (entities.get(connection, users, each)["attributes"] for each in (source, target))
    if given:
        entities.apply(transaction, users, [Description(target, given | own)])
    # Not an erasure: rows that a running import still has for the source must not be lost.
    entities.remove(transaction, users, source)
    return True
