"""What everyone is choosing just now: the latest interests, counted with fading weights.

An interest is one pair of a user and an item, so a user counts once for an item however often
they repeat themselves. Age is measured in interests, so trends keep the pace of any site.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.ranking.interests import Interests
from penchant.ranking.nominees import take_best
from penchant.times import UNTIMED

HALF_LIVES = np.array([100, 1_000, 10_000])
WINDOW = 25_000
TIME, ARRIVAL, USER, ITEM, STRENGTH = range(5)  # the columns of an entry
LEADERS, OF_LATE = 200, 4_000
_FADING = (0.5 ** (np.arange(WINDOW)[:, None] / HALF_LIVES)).astype(np.float32)
_LEADING = (HALF_LIVES**-0.7).astype(np.float32)


class Counts(NamedTuple):
    """The window's items have rows of their own, so its cost does not grow with the catalogue."""

    rows: NDArray[np.uint16]  # by item id. Row 0 is for all other items, and so is the last id.
    items: Ints  # by row
    by_row: Floats  # likings for each half-life, then dislikes for the last
    leaders: Ints  # the items that trend most, first to last


class Heat(NamedTuple):
    items: Ints  # all that anyone in the window took to, sorted
    heats: Floats  # in likings of the slowest kind, less what dislikes take off


@dataclass(frozen=True, eq=False)
class Trends:
    """The window, newest first."""

    entries: Longs  # Strengths are in thousandths.

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, 5), np.int64))

    @property
    def horizon(self) -> int:
        """Nothing older than this can enter."""
        return int(self.entries[-1, TIME]) if len(self.entries) == WINDOW else UNTIMED + 1

    def updated(self, users: Collection[int], interests: Interests) -> Self:
        """With `interests` in the place of all that these users had."""
        rows = np.flatnonzero((interests.times >= self.horizon) & (interests.strengths != 0))
        rows = rows[np.lexsort((interests.arrivals[rows], interests.times[rows]))[::-1][:WINDOW]]
        new = np.empty((len(rows), 5), np.int64)
        for place, name in enumerate(("times", "arrivals", "users", "items")):
            new[:, place] = getattr(interests, name)[rows]
        new[:, STRENGTH] = np.rint(1000 * interests.strengths[rows])
        return type(self)(_merged(self.entries, np.array(sorted(users), np.int64), new))

    @cached_property
    def counts(self) -> Counts:
        return Counts(*_count(self.entries, _FADING, _LEADING))

    @cached_property
    def heat(self) -> Heat:
        _, items, by_row, _ = self.counts
        rows = np.flatnonzero(by_row[:, -2])
        rows = rows[np.argsort(items[rows])]
        likings, dislikes = np.hsplit(by_row[rows], [-1])
        approval = likings[:, -1] / (likings[:, -1] + dislikes[:, 0])
        return Heat(items[rows], likings @ (_LEADING / _LEADING[-1]) * approval)


@kernel
def _merged(old: Longs, outdated_users: Longs, new: Longs) -> Longs:
    merged = np.empty((min(len(old) + len(new), WINDOW), 5), np.int64)
    may_be_outdated = np.zeros(4096, np.bool_)  # It spares most entries the search.
    for user in outdated_users:
        may_be_outdated[user & 4095] = True
    count = at_new = 0
    for at_old in range(len(old) + 1):
        while at_new < len(new) and count < len(merged):
            if at_old < len(old) and _moment(new, at_new) < _moment(old, at_old):
                break
            _copy(new, at_new, merged, count)
            count, at_new = count + 1, at_new + 1
        if at_old == len(old) or count == len(merged):
            break
        user = old[at_old, USER]
        if not (may_be_outdated[user & 4095] and _holds(outdated_users, user)):
            _copy(old, at_old, merged, count)
            count += 1
    return merged[:count]


@kernel
def _moment(entries: Longs, row: int) -> tuple[int, int]:
    return entries[row, TIME], entries[row, ARRIVAL]


@kernel
def _copy(source: Longs, row: int, target: Longs, place: int) -> None:
    for column in range(5):
        target[np.uint32(place), column] = source[np.uint32(row), column]


@kernel
def _holds(ordered: Longs, value: int) -> bool:
    place = np.searchsorted(ordered, value)
    return bool(place < len(ordered) and ordered[place] == value)


@kernel
def _count(entries: Longs, fading: Floats, leading: Floats) -> tuple[Any, Ints, Floats, Ints]:
    """The fields of `Counts`. The strongest entry counts as 1."""
    last_item, strongest = 0, 1
    for age in range(len(entries)):
        last_item = max(last_item, entries[age, ITEM])
        strongest = max(strongest, abs(entries[age, STRENGTH]))
    rows, items = np.zeros(last_item + 2, np.uint16), np.zeros(len(entries) + 2, np.int32)
    by_row = np.zeros((len(entries) + 1, len(HALF_LIVES) + 1), np.float32)
    count, of_late, unit = 1, 1, np.float32(1 / strongest)
    for age in range(len(entries)):
        item, weight = np.uint32(entries[age, ITEM]), unit * np.float32(entries[age, STRENGTH])
        is_new, liking = rows[item] == 0, max(weight, np.float32(0))
        row = rows[item] = np.uint16(rows[item] + is_new * count)
        items[row], count = item, count + is_new
        of_late = count if age < OF_LATE else of_late
        for column in range(len(HALF_LIVES)):
            by_row[row, column] += liking * fading[age, column]
        by_row[row, -1] += (liking - weight) * fading[age, -1]
    scores = np.zeros(of_late, np.float32)
    for late in range(of_late):
        for column in range(len(HALF_LIVES)):
            scores[late] += leading[column] * by_row[late, column]
    best = take_best(scores, np.arange(of_late, dtype=np.int32), scores > 0, LEADERS)
    return rows, items[:count], by_row[:count], items[best[np.argsort(-scores[best])]]
