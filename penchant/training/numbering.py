"""Ratings that lie in shards, with the rows that their users and items have in a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Ints, Longs
from penchant.feedback import Ratings
from penchant.models import timing
from penchant.models.chance import lots, new_seed
from penchant.models.grouping import Rows, runs
from penchant.shards import Shards

_TIMES_LOOKED_AT = 100_000  # in a shard
# A sample's items should have so many ratings in it; others would teach it only about sparsity.
USEFUL_RATINGS = 10


class _Survey(NamedTuple):
    users: Ints
    values: Doubles  # each distinct one
    repeats: Longs
    knots: Longs

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        knots = timing.knots_among(ratings.times[:: len(ratings) // _TIMES_LOOKED_AT + 1])
        return cls(runs(ratings.users)[0], *np.unique(ratings.values, return_counts=True), knots)


@dataclass(frozen=True)
class Numbered:
    """Users' rows run on from shard to shard, so each host's lie together."""

    by_id: Shards[Ratings]
    users: Rows
    items: Rows
    cuts: Longs  # the rows at which each shard's users begin, and then their count
    host_cuts: Longs
    tally: tuple[Doubles, Longs]  # each distinct rating, and how often it was given
    knots: Longs  # times that part the ratings evenly

    @classmethod
    def of(cls, by_id: Shards[Ratings]) -> Self:
        by_host = by_id.view(_Survey.of).by_host()
        surveys = [survey for own in by_host for survey in own]
        users, values, repeats, knots = map(np.concatenate, zip(*surveys, strict=True))
        cuts = np.cumsum([0, *(len(each.users) for each in surveys)])
        distinct, which = np.unique(values, return_inverse=True)
        return cls(
            by_id,
            Rows.in_order(users),
            Rows.in_order(np.flatnonzero(by_id.add_up(_count_items))),
            cuts,
            cuts[np.cumsum([0, *map(len, by_host)])],
            (distinct, np.bincount(which, repeats).astype(np.int64)),
            timing.knots_among(knots),
        )

    def __len__(self) -> int:
        return int(self.counts[0].sum())

    @property
    def by_row(self) -> Shards[Ratings]:
        return self.by_id.view(renumbered, self.users, self.items)

    @cached_property
    def counts(self) -> tuple[Longs, Longs]:
        """Of each user's ratings, and of each item's."""
        return self.by_row.add_up(_count_rows, len(self.users.ids), len(self.items.ids))

    @property
    def mean(self) -> float:
        return float(np.average(self.tally[0], weights=self.tally[1]))

    def gather(self) -> Ratings:
        return Ratings.joined(self.by_row.gather())

    def in_one_shard(self, by_row: Ratings) -> Self:
        """Some of what was gathered, under the same rows."""
        by_id = replace(
            by_row, users=self.users.ids[by_row.users], items=self.items.ids[by_row.items]
        )
        ends = self.cuts[[0, -1]]
        return replace(self, by_id=Shards.of(by_id), cuts=ends, host_cuts=ends)

    def split(self, count: int, random: np.random.Generator) -> tuple[Self, Ratings]:
        """The rest, under the same rows; and about `count` ratings that were drawn out."""
        lottery = new_seed(random), count / len(self)
        rest, drawn = (
            replace(self, by_id=self.by_id.view(_drawn, *lottery, is_wanted))
            for is_wanted in (False, True)
        )
        return rest, drawn.gather()

    def core(self, size: int, random: np.random.Generator) -> Self:
        """About `size` ratings that are still dense: some users', of the best known items."""
        counts = self.counts[1]
        by_fame = np.argsort(-counts, kind="stable")
        running = np.cumsum(counts[by_fame])
        for share in np.geomspace(size / len(self), 1):
            known = by_fame[: running.searchsorted(size / share) + 1]
            if share * counts[known[-1]] >= USEFUL_RATINGS:
                break
        items = Rows.in_order(self.items.ids[known])
        return self.of(self.by_id.keep(_some_users_of, new_seed(random), share, items))


def renumbered(ratings: Ratings, users: Rows, items: Rows) -> Ratings:
    """A shard that is read again, for a host that was lost, may name some that have no row."""
    found = replace(ratings, users=users[ratings.users], items=items[ratings.items])
    has_rows = (found.users < len(users.ids)) & (found.items < len(items.ids))
    return found if has_rows.all() else found.at(has_rows)


def _count_items(ratings: Ratings) -> Longs:
    return np.bincount(ratings.items)


def _count_rows(ratings: Ratings, user_count: int, item_count: int) -> tuple[Longs, Longs]:
    return np.bincount(ratings.users, None, user_count), np.bincount(
        ratings.items, None, item_count
    )


def _drawn(ratings: Ratings, seed: int, share: float, is_wanted: bool) -> Ratings:
    is_drawn = lots(seed, ratings.users.astype(np.int64) << 32 | ratings.items) < share
    return ratings.at(is_drawn == is_wanted)


def _some_users_of(ratings: Ratings, seed: int, share: float, items: Rows) -> Ratings:
    return ratings.at((lots(seed, ratings.users) < share) & (items[ratings.items] < len(items.ids)))
