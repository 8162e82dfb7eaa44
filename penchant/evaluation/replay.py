"""Playing a log forward, and stopping at some rows to see all as an API process would have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from penchant.activity import RATING, Activity, Corpus, Log
from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.attributes import Values
from penchant.models.grouping import group_by, spans
from penchant.ranking.interests import Meaning
from penchant.ranking.nominees import NOBODY
from penchant.ranking.recommender import Recommender, Scene, Taste
from penchant.ranking.trends import WINDOW, Trends
from penchant.settings import Settings
from penchant.times import UNTIMED

_STOPS_AT_ONCE, _ROWS_AT_ONCE = 256, 300_000


def in_order(log: Log, ties: Longs) -> Log:
    """By time, then by `ties`, then as they arrived. Arrivals are numbered anew to say so."""
    ordered = log.at(np.lexsort((log.arrivals, ties, log.times)))
    return replace(ordered, arrivals=np.arange(len(log)))


class Stop(NamedTuple):
    """The moment before a row."""

    place: int
    taste: Taste
    scene: Scene


@dataclass(frozen=True)
class Replay:
    corpus: Corpus  # Its log is in order.
    settings: Settings
    meaning: Meaning
    known: Ints = field(default_factory=NOBODY.copy)  # more items that can be listed from the start

    @cached_property
    def strengths(self) -> Floats:
        return self.meaning.of_rows(self.corpus.log)

    @cached_property
    def is_wanted(self) -> Flags:
        """The rows that a list should foresee: liked ratings, and events that show new interest."""
        log = self.corpus.log
        is_wanted: Flags = self.strengths >= np.where(log.kinds == RATING, 1, 1e-9)
        if len(log.kind_names) > 1:
            order = np.lexsort((log.kinds, log.items, log.users))
            is_again = np.zeros(len(log), np.bool_)
            columns = log.users, log.items, log.kinds
            is_again[order[1:]] = np.all([np.diff(each[order]) == 0 for each in columns], axis=0)
            is_purchase = np.array([name == "purchase" for name in log.kind_names])[log.kinds]
            is_wanted &= ~is_again | (is_purchase & self.meaning.repeat_purchases)
        return is_wanted

    @cached_property
    def pauses(self) -> Longs:
        """The time since each row's user last acted; -1 if they have no earlier timed row."""
        (starts, order), pauses = self._by_user, np.full(len(self.corpus.log), -1)
        times = self.corpus.log.times[order]
        pauses[order[1:]] = np.where(times[:-1] == UNTIMED, -1, np.diff(times))
        pauses[order[starts[:-1][np.diff(starts) > 0]]] = -1
        return pauses

    def everyone(self, before: int) -> Activity:
        """By user id."""
        users = np.arange(len(self._by_user[0]) - 1)
        return self.activity(users, np.full(len(users), before), {})

    def activity(
        self, users: Ints | Longs, before: Longs, described: Mapping[int, Values], most: int = 2**62
    ) -> Activity:
        """What each of these users had done before the matching place; `most` rows at most."""
        starts, order = self._by_user
        ends = np.searchsorted(self._keys, users * np.int64(len(order) + 1) + before)
        own_starts, places = spans(np.maximum(starts[users], ends - most), ends)
        listed = enumerate(users.tolist()) if described else ()
        attributes = {place: described[user] for place, user in listed if user in described}
        return Activity(own_starts, self.corpus.log.at(order[places]), attributes)

    def stops(self, recommender: Recommender, places: Longs, lag: int = 0) -> Iterator[Stop]:
        """For `places` in rising order. A stop's scene holds only until the next stop.

        To save time, trends may lack up to `lag` of the latest rows.
        """
        log, fed, trends = self.corpus.log, 0, Trends.none()
        known = np.append(self.known, np.fromiter(self.corpus.item_attributes, np.int32))
        listable = np.zeros(known.max(initial=log.items.max()) + 1, np.bool_)
        listable[known] = True
        lengths = np.diff(self._by_user[0])[log.users[places]]
        batches = np.cumsum(lengths + _ROWS_AT_ONCE // _STOPS_AT_ONCE) // _ROWS_AT_ONCE
        for some in np.split(places, np.flatnonzero(np.diff(batches)) + 1):
            activity = self.activity(log.users[some], some, self.corpus.user_attributes)
            tastes = recommender.tastes(activity, self.meaning)
            for place, taste in zip(some.tolist(), tastes, strict=True):
                listable[log.items[fed:place]] = True
                if place > fed + lag:
                    trends, fed = self._fed(trends, fed, place), place
                context = log.known_contexts[log.contexts[place]]
                scene = Scene(self.settings, listable, trends, int(log.times[place]), context)
                yield Stop(place, taste, scene)

    def _fed(self, trends: Trends, first: int, end: int) -> Trends:
        if self.corpus.log.times[end - 1] == UNTIMED:
            return trends
        users = np.unique(self.corpus.log.users[first:end])
        changed = self.activity(users, np.full(len(users), end), {}, WINDOW)
        return trends.updated(users.tolist(), self.meaning.interests(changed))

    @cached_property
    def _by_user(self) -> tuple[Longs, Longs]:
        users = self.corpus.log.users
        return group_by(users, int(users.max()) + 1)

    @cached_property
    def _keys(self) -> Longs:
        order = self._by_user[1]
        return self.corpus.log.users[order] * np.int64(len(order) + 1) + order
