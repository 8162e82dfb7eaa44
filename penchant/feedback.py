"""The shapes in which ratings enter and leave the store."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Flags, Ints, Longs
from penchant.attributes import Values


class IdColumn(NamedTuple):
    """Callers' ids, each spelled out once: row r holds `distinct[codes[r]]`."""

    distinct: list[str]
    codes: Ints

    @classmethod
    def of(cls, ids: Iterable[str]) -> Self:
        listed = list(ids)
        places = dict(zip(dict.fromkeys(listed), itertools.count()))
        return cls(
            list(places), np.fromiter(map(places.__getitem__, listed), np.int32, len(listed))
        )

    def spelled_out(self) -> list[str]:
        return [self.distinct[code] for code in self.codes.tolist()]

    def at(self, rows: Longs | Ints) -> Self:
        return type(self)(self.distinct, self.codes[rows])


@dataclass(frozen=True)
class NewRatings:
    """Ratings under the ids that callers use."""

    users: IdColumn
    items: IdColumn
    values: Doubles
    times: Longs

    def __len__(self) -> int:
        return len(self.values)

    def at(self, rows: Longs) -> Self:
        return type(self)(
            self.users.at(rows), self.items.at(rows), self.values[rows], self.times[rows]
        )


@dataclass(frozen=True)
class Ratings:
    """Ratings under internal ids, or under a model's rows."""

    users: Ints
    items: Ints
    values: Doubles
    times: Longs

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def at(self, chosen: Flags | Longs) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))


class Histories(NamedTuple):
    """Some users' ratings: those of user u lie from `starts[u]` to `starts[u + 1]`."""

    starts: Longs
    items: Ints
    values: Doubles
    times: Longs
    attributes: Mapping[int, Values]  # of the users who have any


@dataclass(frozen=True)
class Dataset:
    """All that the rating model learns from."""

    ratings: Ratings
    user_attributes: Mapping[int, Values] = field(default_factory=dict)
    item_attributes: Mapping[int, Values] = field(default_factory=dict)


class Tallies(NamedTuple):
    """How often each item got each rating. One item and rating may stand more than once."""

    items: Ints
    values: Doubles
    repeats: Longs


def latest_of_each_pair(users: Ints, items: Ints, times: Longs) -> Longs:
    """Indexes of the ratings that stand, in order of user and item. A tie goes to the later row."""
    pairs = users.astype(np.int64) << 32 | items
    order, is_last = np.argsort(pairs), np.ones(len(pairs), np.bool_)
    pairs.sort()
    np.not_equal(pairs[1:], pairs[:-1], out=is_last[:-1])
    if not is_last.all():
        places = np.flatnonzero(~is_last | np.roll(~is_last, 1))  # of the pairs that repeat
        rows = order[places]
        order[places] = rows[np.lexsort((rows, times[rows], pairs[places]))]
        return order[is_last]
    return order
