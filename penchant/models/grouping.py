"""Rows grouped by user or by item."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Flags, Ints, Longs
from penchant.attributes import Values
from penchant.feedback import Histories, Ratings
from penchant.kernels import kernel


@kernel
def starts_of(rows: Ints, row_count: int) -> Longs:
    """Where each row's entries would start, were they sorted."""
    starts = np.zeros(row_count + 1, np.int64)
    for row in rows:
        starts[row + 1] += 1
    return np.cumsum(starts)


@kernel
def group_by(rows: Ints, row_count: int) -> tuple[Longs, Longs]:
    """A counting sort: row r's ratings are `order[starts[r]:starts[r + 1]]`."""
    starts = starts_of(rows, row_count)
    free = starts.copy()
    order = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        order[free[rows[index]]] = index
        free[rows[index]] += 1
    return starts, order


def runs(ids: Ints) -> tuple[Ints, Longs]:
    """Of ids that lie together: each one, and where it starts."""
    starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1])[: len(ids)])
    return ids[starts], np.append(starts, len(ids))


def spans(firsts: Longs, ends: Longs) -> tuple[Longs, Longs]:
    """Every place from each first to its end, and where each span starts among them."""
    starts = np.zeros(len(firsts) + 1, np.int64)
    np.cumsum(ends - firsts, out=starts[1:])
    return starts, np.repeat(firsts - starts[:-1], ends - firsts) + np.arange(starts[-1])


def starts_among(starts: Longs, is_kept: Flags) -> Longs:
    """Where the groups start once only some of their rows are kept."""
    return np.searchsorted(np.flatnonzero(is_kept), starts)


@dataclass(frozen=True)
class Rows:
    """Between internal ids and a model's rows. An id that it lacks gets the row after its last."""

    ids: Ints  # by row
    by_id: Ints

    @classmethod
    def of(cls, ids: Ints) -> tuple[Self, Ints]:
        """Also each given id's row."""
        rows = cls.in_order(np.flatnonzero(np.bincount(ids)))
        return rows, rows[ids]

    @classmethod
    def in_order(cls, ids: Ints | Longs) -> Self:
        by_id = np.full(ids.max(initial=-1) + 2, len(ids), np.int32)
        by_id[ids] = np.arange(len(ids))
        return cls(ids.astype(np.int32), by_id)

    def __getitem__(self, ids: Ints) -> Ints:
        return self.by_id.take(ids, mode="clip")


class Grouped(NamedTuple):
    """Ratings in order of user, and the way to read them in order of item."""

    ratings: Ratings
    user_starts: Longs
    item_starts: Longs
    by_item: Longs  # places in `ratings`
    raters: Ints  # in order of item

    @classmethod
    def of(cls, ratings: Ratings, user_count: int, item_count: int) -> Self:
        user_starts, order = group_by(ratings.users, user_count)
        if np.any(ratings.users[1:] < ratings.users[:-1]):
            ratings = ratings.at(order)
        item_starts, by_item = group_by(ratings.items, item_count)
        return cls(ratings, user_starts, item_starts, by_item, ratings.users[by_item])

    def histories(self, attributes: Mapping[int, Values]) -> Histories:
        ratings = self.ratings
        return Histories(self.user_starts, ratings.items, ratings.values, ratings.times, attributes)

    @property
    def user_counts(self) -> Longs:
        return np.diff(self.user_starts)

    @property
    def item_counts(self) -> Longs:
        return np.diff(self.item_starts)
