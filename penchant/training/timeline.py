"""The order of a log that lies in shards, as far as a sample of its rows shows it.

Rows go by time. Users take turns by chance within one moment, since files come sorted by user or
by item; and untimed rows go by chance alone.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.activity import Log
from penchant.arrays import Flags, Ints, Longs
from penchant.models.chance import lots, new_seed
from penchant.ranking.interests import Interests
from penchant.shards import Shards
from penchant.times import SECOND, UNTIMED

SAMPLED_ROWS = 300_000
LOAD_TIME, LOAD_SHARE = 600 * SECOND, 0.2


class Moment(NamedTuple):
    time: int
    turn: int
    seed: int

    def has_come(self, rows: Log | Interests) -> Flags:
        """Which rows lie at or after this moment."""
        has_come, tied = rows.times > self.time, np.flatnonzero(rows.times == self.time)
        own = rows.users[tied], rows.times[tied], rows.arrivals[tied]
        has_come[tied] = turns(self.seed, *own) >= self.turn
        return has_come

    def before(self, log: Log) -> Log:
        return log.at(~self.has_come(log))


@dataclass(frozen=True)
class Timeline:
    logs: Shards[Log]  # with no times that mean nothing
    size: int
    times: Longs  # of the sample, in order
    turns: Longs
    seed: int

    @classmethod
    def of(cls, logs: Shards[Log], random: np.random.Generator) -> Self:
        size, seed = logs.add_up(len), new_seed(random)
        samples = logs.view(_sample, size // SAMPLED_ROWS + 1).gather()
        users, times, arrivals = map(np.concatenate, zip(*samples, strict=True))
        if len(loads := find_loads(times)):
            logs, times = logs.view(_without_loads, loads), untime(times, loads)
        own_turns = turns(seed, users, times, arrivals)
        order = np.lexsort((own_turns, times))
        return cls(logs, size, times[order], own_turns[order], seed)

    def place(self, rows_left: int) -> int:
        """In the sample, of the moment after which about so many rows are left."""
        count = len(self.times)
        return min(max(count - rows_left * count // self.size, 0), count - 1)

    def moment(self, rows_left: int) -> Moment:
        place = self.place(rows_left)
        return Moment(int(self.times[place]), int(self.turns[place]), self.seed)


def turns(seed: int, users: Ints, times: Longs, arrivals: Longs) -> Longs:
    """They settle ties of time."""
    chances = lots(seed, np.where(times == UNTIMED, arrivals, users))
    return (2**31 * chances).astype(np.int64) << 32 | arrivals & 0xFFFFFFFF


def find_loads(times: Longs) -> Longs:
    """Old rows that were posted without their times got the server's, which mean nothing.

    Such times have microseconds, and crowd a large share of the log into a few minutes. Returns
    the first time of each such crowd, and the one after its last, in turn.
    """
    stamps = np.sort(times[_is_stamped(times)])
    reach = max(int(LOAD_SHARE * len(times)), 1)
    firsts = np.flatnonzero(stamps[reach:] - stamps[:-reach] < LOAD_TIME)
    begins, ends = stamps[firsts], stamps[firsts + reach] + 1
    gaps = np.flatnonzero(begins[1:] > ends[:-1])
    return np.sort(np.concatenate([begins[:1], ends[gaps], begins[gaps + 1], ends[-1:]]))


def untime(times: Longs, loads: Longs) -> Longs:
    return np.where(
        _is_stamped(times) & (loads.searchsorted(times, "right") % 2 > 0), UNTIMED, times
    )


def _is_stamped(times: Longs) -> Flags:
    is_stamped: Flags = (times % 1000 != 0) & (times != UNTIMED)
    return is_stamped


def _sample(log: Log, stride: int) -> tuple[Ints, Longs, Longs]:
    return log.users[::stride].copy(), log.times[::stride].copy(), log.arrivals[::stride].copy()


def _without_loads(log: Log, loads: Longs) -> Log:
    return replace(log, times=untime(log.times, loads))
