"""Finding users who rated faster than anyone could think. Mostly they imported their shelf."""

import numpy as np

from penchant.arrays import Longs
from penchant.feedback import Ratings
from penchant.kernels import kernel
from penchant.models.grouping import runs
from penchant.shards import Shards
from penchant.suspects import FindingKind, Suspicion
from penchant.times import MINUTE, UNTIMED, to_iso

FEWEST = 100  # ratings in a minute
MOST_REPORTED = 100  # the latest


def find(ratings: Shards[Ratings]) -> list[Suspicion]:
    """Each user's ratings must lie together."""
    found = sorted(each for own in ratings.view(_bursts).gather() for each in own)
    return [
        Suspicion(user, FindingKind.BURST, None, {"ratings": count, "at": to_iso(time)})
        for time, user, count in found[-MOST_REPORTED:]
    ]


def _bursts(ratings: Ratings) -> list[list[int]]:
    users, starts = runs(ratings.users)
    ends, counts = _busiest_minutes(starts, ratings.times)
    return sorted(np.column_stack([ends, users, counts])[counts >= FEWEST].tolist())[
        -MOST_REPORTED:
    ]


@kernel
def _busiest_minutes(starts: Longs, times: Longs) -> tuple[Longs, Longs]:
    """For each user: when theirs ended, and how many ratings it had."""
    ends, counts = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1, np.int64)
    for user in range(len(counts)):
        if starts[user + 1] - starts[user] >= FEWEST:
            own, first = np.sort(times[starts[user] : starts[user + 1]]), 0
            for last, time in enumerate(own):
                while own[first] < time - MINUTE:
                    first += 1
                if time != UNTIMED and last - first >= counts[user]:
                    ends[user], counts[user] = time, last - first + 1
    return ends, counts
