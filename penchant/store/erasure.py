"""Forgetting: a user, an item, or events past their retention."""

from sqlalchemy import delete, exists, func, select

from penchant import times
from penchant.events import GUEST
from penchant.store import entities, ids, jobs, lists, overrides, tombstones
from penchant.store.bulk import among
from penchant.store.tables import events, items, ratings, users
from penchant.store.transaction import Transaction


def erase_item(transaction: Transaction, item: str) -> None:
    entities.remove(transaction, items, item)
    overrides.note_erased(transaction, items, item)


def erase_user(transaction: Transaction, user: str) -> bool:
    """Returns whether they were stored. If not, their rows may be on the way, so all else holds."""
    until = times.now()
    for table in (ratings, events):  # A sender's clock may run ahead.
        latest = select(func.max(table.c.time)).where(*ids.about(table, user, None))
        until = max(until, transaction.execute(latest).scalar() or until)
    if is_stored := bool(ids.find(transaction.connection, users, [user])):
        entities.remove(transaction, users, user)
    had_lists = lists.forget(transaction, user)
    overrides.note_erased(transaction, users, user)
    tombstones.place(transaction, user, until)
    if is_stored or had_lists:
        jobs.request(transaction, jobs.JobKind.SCRUB)
    return is_stored


def expire_events(transaction: Transaction, before: int, user_ids: range) -> int:
    """Of these users. A guest who has nothing left goes too. Untimed events have no age."""
    is_own = events.c.user_id.between(user_ids.start, user_ids.stop - 1)
    is_old = events.c.time.between(times.EARLIEST, before - 1)
    doomed = delete(events).where(is_own, is_old).returning(events.c.user_id)
    if actors := transaction.execute(doomed).scalars().all():
        transaction.counters.data_changes += len(actors)
        transaction.change.users.update(actors)
        is_guest = func.substr(users.c.external_id, 1, len(GUEST)) == GUEST
        is_left = (~exists().where(each.c.user_id == users.c.id) for each in (ratings, events))
        is_actor = among(transaction.connection, users.c.id, set(actors))
        guests = delete(users).where(is_actor, is_guest, ~users.c.described, *is_left)
        transaction.counters.id_epoch += bool(
            transaction.execute(guests.returning(users.c.id)).all()
        )
    return len(actors)
