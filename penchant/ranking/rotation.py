"""Lowering the items that a user was shown often and ignored."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.ranking.nominees import NOBODY, all_but
from penchant.times import DAY

# Only so many lists count, so an item that has dropped out comes back in time.
REMEMBERED_LISTS, REMEMBERED_FOR = 30, 14 * DAY
SEEN_DEPTH = 20
FREE_SHOWINGS = 2
POINTS = 1  # for each further one, at the top of the range


class Fatigue(NamedTuple):
    items: Ints  # sorted
    losses: Floats
    most: float = 0

    @classmethod
    def of(cls, lists: Sequence[Ints], rotation: float) -> Self:
        seen = np.concatenate([NOBODY, *(each[:SEEN_DEPTH] for each in lists)])
        items, counts = np.unique(seen, return_counts=True)
        losses = (POINTS * rotation * (counts - FREE_SHOWINGS)).astype(np.float32)
        return cls(items[losses > 0], losses[losses > 0])

    def sparing(self, taken_up: Sequence[int]) -> Self:
        is_ignored = ~np.isin(self.items, taken_up)
        return type(self)(self.items[is_ignored], self.losses[is_ignored])

    def points(self, items: Ints) -> Floats:
        places = self.items[:-1].searchsorted(items)
        points: Floats = -self.losses[places] * (self.items[places] == items)
        return points

    def favoured(self, is_free: Flags) -> Flags:
        return all_but(is_free, self.items)
