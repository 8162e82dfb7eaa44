"""Some users' ratings, laid out for the solver: in order of user, and again in order of item."""

from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.feedback import Ratings
from penchant.kernels import kernel
from penchant.models.grouping import starts_of
from penchant.models.levels import Levels


class ByUser(NamedTuple):
    starts: Longs
    items: Ints
    positions: Floats


class ByItem(NamedTuple):
    starts: Longs
    raters: Ints  # by their place in the shard
    positions: Floats


class Shard(NamedTuple):
    users: slice  # among those of its host
    by_user: ByUser
    by_item: ByItem

    @classmethod
    def of(
        cls, ratings: Ratings, levels: Levels, item_count: int, cuts: Longs, host_cuts: Longs
    ) -> Self:
        """`cuts` has the rows at which each shard's users begin, and `host_cuts` each host's."""
        first = end = offset = 0
        if len(ratings):
            later = cuts.searchsorted(ratings.users[0], "right")
            first, end = cuts[later - 1 : later + 1].tolist()
            offset = int(host_cuts[host_cuts.searchsorted(first, "right") - 1])
        starts = starts_of(ratings.users - first, end - first)
        by_user = ByUser(starts, ratings.items, levels.positions(ratings.values))
        by_item = ByItem(*_transposed(*by_user, starts_of(ratings.items, item_count)))
        return cls(slice(first - offset, end - offset), by_user, by_item)


@kernel
def _transposed(
    starts: Longs, items: Ints, positions: Floats, item_starts: Longs
) -> tuple[Longs, Ints, Floats]:
    raters, moved, free = np.empty_like(items), np.empty_like(positions), item_starts.copy()
    for user in range(len(starts) - 1):
        for k in range(starts[user], starts[user + 1]):
            place = free[items[k]]
            raters[place], moved[place], free[items[k]] = user, positions[k], place + 1
    return item_starts, raters, moved
