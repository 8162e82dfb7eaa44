"""The latest stretch of the log, gathered from the shards with just enough to replay it."""

from typing import NamedTuple, Self

import numpy as np

from penchant.activity import Corpus, Log
from penchant.arrays import Ints, Longs
from penchant.evaluation.replay import Replay, in_order
from penchant.models.grouping import runs
from penchant.ranking.interests import Meaning
from penchant.ranking.trends import WINDOW
from penchant.settings import Settings
from penchant.times import UNTIMED
from penchant.training.material import Material
from penchant.training.timeline import Moment, Timeline, turns

SHARE, LONGEST = 0.1, 200_000
MOST_HISTORY_ROWS = 2_000_000  # of all the users who get lists
ROWS_FOR_TRENDS = 2 * WINDOW  # Several events may make one interest.


class Stretch(NamedTuple):
    begins: Moment
    times_before: Longs  # of a sample of the rows, sorted
    replay: Replay  # It has everyone's latest rows, and some users' whole histories.
    wanted: Longs  # the places of those users' choices within the stretch

    @classmethod
    def of(
        cls,
        material: Material,
        timeline: Timeline,
        settings: Settings,
        meaning: Meaning,
        random: np.random.Generator,
    ) -> Self:
        length = min(int(SHARE * timeline.size), LONGEST)
        begins, of_late = timeline.moment(length), timeline.moment(length + ROWS_FOR_TRENDS)
        found = timeline.logs.view(_active_users, begins).gather()
        active, lengths = map(np.concatenate, zip(*found, strict=True))
        order = random.permutation(np.flatnonzero(lengths <= MOST_HISTORY_ROWS))
        users = active[order[np.cumsum(lengths[order]) <= MOST_HISTORY_ROWS]]

        log = Log.joined(timeline.logs.view(_needed_rows, users, of_late).gather())
        cut = int(np.count_nonzero(~begins.has_come(log)))
        log = in_order(log, turns(timeline.seed, log.users, log.times, log.arrivals))
        replay = Replay(Corpus(log, material.users.described.by_id(users)), settings, meaning)
        is_wanted = replay.is_wanted[cut:] & np.isin(log.users[cut:], users)
        times_before = timeline.times[: timeline.place(length)]
        return cls(begins, times_before, replay, cut + np.flatnonzero(is_wanted))


def _active_users(log: Log, since: Moment) -> tuple[Ints, Longs]:
    """And how many rows each has in all."""
    users, starts = runs(log.users)
    is_active = np.isin(users, log.users[since.has_come(log)])
    return users[is_active], np.diff(starts)[is_active]


def _needed_rows(log: Log, users: Ints, of_late: Moment) -> Log:
    return log.at(np.isin(log.users, users) | of_late.has_come(log) & (log.times != UNTIMED))
