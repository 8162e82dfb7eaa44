"""New arrivals for users who go for them, and old stock for those who do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Floats, Ints
from penchant.ranking.signal import Feature, Lesson, People, Signal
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
        interests = lesson.interests
        if (interests.times == UNTIMED).all():
            return None
        newness = np.ones(interests.items.max() + 2, np.float32)
        shares = (interests.times != UNTIMED) * interests.arrivals / len(lesson.corpus.log)
        np.minimum.at(newness, interests.items, shares.astype(np.float32))
        return cls(newness, float(newness[interests.items].mean()))

    def fold_in(self, people: People) -> Sequence[float | None]:
        def leaning(items: Ints, shares: Floats) -> float:
            own = float(self.newness.take(items, mode="clip") @ shares[:, 0])
            return (own - self.usual) * len(items) / (len(items) + IMAGINED_ITEMS)

        return [each and leaning(*each) for each in people.recall(RATES, MOST_REMEMBERED)]

    def score(self, notes: float, items: Ints, out: Floats) -> None:
        out[0] = notes * self.newness.take(items, mode="clip")
