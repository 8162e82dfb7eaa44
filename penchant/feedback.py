"""The shapes in which ratings enter and leave the store."""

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
        places: dict[str, int] = {}
        codes = np.array([places.setdefault(each, len(places)) for each in ids], np.int32)
        return cls(list(places), codes)

    def spelled_out(self) -> list[str]:
        return [self.distinct[code] for code in self.codes.tolist()]

    def at(self, rows: Longs) -> Self:
        """These rows only, spelling out only the ids that they use."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return type(self)([self.distinct[code] for code in used.tolist()], codes.astype(np.int32))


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
    order = np.argsort(pairs)
    is_last = np.diff(pairs[order], append=-1) != 0
    if not is_last.all():
        order = np.lexsort((times, pairs))
    return np.compress(is_last, order)
