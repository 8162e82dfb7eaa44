"""New arrivals for users who go for them, and old stock for those who do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.ranking.interests import Interests
from penchant.ranking.lesson import Lesson
from penchant.ranking.signal import Feature, People, Signal
from penchant.times import UNTIMED

RATES = np.array([0.95], np.float32)
MOST_REMEMBERED = 60
IMAGINED_ITEMS = 2  # of the usual newness


@dataclass(frozen=True)
class Vintage(Signal):
    FEATURES = (Feature("newness times the user's", 1, least=0),)
    IS_COSTLY = True

    newness: Floats  # by id: the share of the log that came before the item. The last is 1.
    usual: float

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        if (lesson.times == UNTIMED).all():
            return None
        counts = lesson.census.interests
        firsts = lesson.interests.view(_first_times, len(counts)).reduce(np.minimum)
        newness = (lesson.times.searchsorted(firsts) / len(lesson.times)).astype(np.float32)
        return cls(newness, float(np.average(newness, weights=counts)))

    def fold_in(self, people: People) -> Sequence[float | None]:
        def leaning(items: Ints, shares: Floats) -> float:
            own = float(self.newness.take(items, mode="clip") @ shares[:, 0])
            return (own - self.usual) * len(items) / (len(items) + IMAGINED_ITEMS)

        return [each and leaning(*each) for each in people.recall(RATES, MOST_REMEMBERED)]

    def score(self, notes: float, items: Ints, out: Floats) -> None:
        out[0] = notes * self.newness.take(items, mode="clip")


def _first_times(interests: Interests, size: int) -> Longs:
    firsts = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(firsts, interests.items, interests.times)
    return firsts
