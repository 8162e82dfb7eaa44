"""Checking a batch a column at a time. Whatever is amiss raises, and goes the long way."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from app.fields import check_id, check_moment
from penchant import attributes, limits, times
from penchant.arrays import Doubles, Longs
from penchant.events import NO_KEY, NewEvents, keys_of_ids
from penchant.feedback import IdColumn, NewRatings
from penchant.settings import check_event_type
from penchant.store import events, ratings
from penchant.store.transaction import Transaction

_Write = Callable[[Transaction], ratings.Outcome]
_EVENT_TEXTS = {"id": "event_id", "session": "session", "recommendation": "recommendation"}


class Columns:
    """Of rows that all have the same fields."""

    def __init__(self, rows: list[Any]) -> None:
        self._rows, self.count, self.unread = rows, len(rows), set(rows[0])
        if set(map(len, rows)) != {len(self.unread)}:
            raise ValueError

    def cells(self, name: str, *kinds: type) -> tuple[list[Any], set[type]]:
        self.unread.remove(name)
        cells = list(map(itemgetter(name), self._rows))
        if not (found := set(map(type, cells))) <= set(kinds):
            raise TypeError
        return cells, found

    def ids(self, name: str) -> IdColumn:
        cells, kinds = self.cells(name, str, int)
        column = IdColumn.of(map(str, cells) if len(kinds) > 1 else cells)  # 7 and "7" are one.
        if kinds == {int}:
            return IdColumn(list(map(str, column.distinct)), column.codes)
        for extreme in (min, max):
            check_id(extreme(column.distinct, key=len))
        attributes.check_text("".join(column.distinct), limits.BODY_BYTES)
        return column

    def numbers(self, name: str) -> Doubles:
        return np.array(self.cells(name, int, float)[0], np.float64)

    def moments(self) -> Longs:
        if "timestamp" not in self.unread:
            return np.full(self.count, times.now())
        cells, kinds = self.cells("timestamp", int, float, str)
        if kinds == {int}:
            seconds = np.array(cells, np.int64)
            ends = int(seconds.min()), int(seconds.max())
            if all(check_moment(each) == each * times.SECOND for each in ends):
                return seconds * times.SECOND
        return np.array(list(map(check_moment, cells)), np.int64)


def saving_ratings(given: Columns) -> _Write:
    new = NewRatings(given.ids("user"), given.ids("item"), given.numbers("rating"), given.moments())
    if given.unread:
        raise ValueError
    return partial(ratings.save, new=new)


def saving_events(given: Columns) -> _Write:
    users, items, types = given.ids("user"), given.ids("item"), given.cells("type", str)[0]
    values = given.numbers("value") if "value" in given.unread else np.ones(given.count)
    texts: dict[str, list[Any]] = {
        stored: given.ids(name).spelled_out()
        for name, stored in _EVENT_TEXTS.items()
        if name in given.unread
    }
    keys = keys_of_ids(texts["event_id"]) if "event_id" in texts else np.full(given.count, NO_KEY)
    new = NewEvents(users, items, IdColumn.of(types), keys, values, given.moments(), texts)
    is_as_given = all(check_event_type(each) == each for each in new.types.distinct)
    if given.unread or not is_as_given or abs(values).max() > limits.RATING_SIZE:
        raise ValueError
    return partial(events.save, new=new)
