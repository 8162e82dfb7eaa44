"""The shapes in which ratings enter and leave the store."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Doubles, Flags, Ints, Longs


@dataclass(frozen=True)
class NewRatings:
    """Ratings under the ids that callers use."""

    users: list[str]
    items: list[str]
    values: Doubles
    times: Longs

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True)
class Ratings:
    """Ratings under internal ids, or under a model's rows."""

    users: Ints
    items: Ints
    values: Doubles

    def __len__(self) -> int:
        return len(self.values)

    def where(self, chosen: Flags) -> Self:
        return type(self)(self.users[chosen], self.items[chosen], self.values[chosen])


class Tallies(NamedTuple):
    """How often each item got each rating. One item and rating may stand more than once."""

    items: Ints
    values: Doubles
    repeats: Longs


def latest_of_each_pair(users: NDArray[Any], items: NDArray[Any], times: Longs) -> Longs:
    """Indexes of the ratings that stand, in order of user and item. A tie goes to the later row."""
    pairs = users.astype(np.int64) << 32 | items
    order = np.argsort(pairs)
    is_last = np.diff(pairs[order], append=-1) != 0
    if not is_last.all():
        order = np.lexsort((times, pairs))
    return np.compress(is_last, order)
