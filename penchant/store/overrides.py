"""What live writes have decided while an import is being applied.

An import takes effect when it commits, though its rows land later. A write that comes after the
commit is the newer one, so the chunks that are still to come must leave it standing. Ratings settle
that by their times; deletions and attributes are noted here.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np
from sqlalchemy import Connection, Table, insert, select

from penchant.arrays import Longs
from penchant.attributes import Description
from penchant.events import NewEvents
from penchant.feedback import NewRatings
from penchant.store import tables
from penchant.store.transaction import Transaction

_Note = tuple[str, ...]


def note_erased(transaction: Transaction, table: Table, external_id: str) -> None:
    _note(transaction, [("erased", table.name, external_id)])


def note_unrated(transaction: Transaction, user: str, item: str) -> None:
    _note(transaction, [("unrated", user, item)])


def note_undone(transaction: Transaction, *which: str) -> None:
    """The events of a user and an item, and of a type and an id unless those are empty."""
    _note(transaction, [("undone", *which)])


def note_described(
    transaction: Transaction, table: Table, descriptions: Iterable[Description]
) -> None:
    def notes() -> Iterable[_Note]:
        for each in descriptions:
            yield from (("attribute", table.name, each.id, name) for name in each.attributes)
            if each.hidden is not None:
                yield "hidden", each.id

    _note(transaction, notes())


def _note(transaction: Transaction, notes: Iterable[_Note]) -> None:
    if transaction.execute(select(tables.imports)).first():
        row = {"arrival": transaction.counters.take_arrivals(1), "notes": list(notes)}
        transaction.execute(insert(tables.import_overrides), row)


class Overrides:
    def __init__(self, connection: Connection, after_arrival: int) -> None:
        columns = tables.import_overrides.c
        found = connection.scalars(select(columns.notes).where(columns.arrival > after_arrival))
        self._notes = {tuple(note) for notes in found for note in notes}

    def standing_ratings(self, new: NewRatings) -> Longs:
        """The rows that no later deletion covers."""
        if not self._notes:
            return np.arange(len(new))
        is_deleted = [
            self._is_erased(user, item) or ("unrated", user, item) in self._notes
            for user, item in zip(new.users.spelled_out(), new.items.spelled_out(), strict=True)
        ]
        return np.flatnonzero(np.logical_not(is_deleted))

    def standing_events(self, new: NewEvents) -> Longs:
        if not self._notes:
            return np.arange(len(new))
        users, items, types = (each.spelled_out() for each in (new.users, new.items, new.types))
        event_ids = new.texts.get("event_id", [None] * len(new))
        stands = [
            not self._is_erased(user, item)
            and self._notes.isdisjoint(
                ("undone", user, item, *own) for own in product((kind, ""), (event_id or "", ""))
            )
            for user, item, kind, event_id in zip(users, items, types, event_ids, strict=True)
        ]
        return np.flatnonzero(stands)

    def _is_erased(self, user: str, item: str) -> bool:
        return not self._notes.isdisjoint([("erased", "users", user), ("erased", "items", item)])

    def has_set_hidden(self, item: str) -> bool:
        return ("hidden", item) in self._notes

    def standing_descriptions(self, table: Table, given: list[Description]) -> list[Description]:
        return [
            replace(
                each,
                attributes={
                    name: value
                    for name, value in each.attributes.items()
                    if ("attribute", table.name, each.id, name) not in self._notes
                },
                hidden=None if self.has_set_hidden(each.id) else each.hidden,
            )
            for each in given
            if ("erased", table.name, each.id) not in self._notes
        ]
