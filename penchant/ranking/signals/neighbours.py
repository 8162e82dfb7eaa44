"""Items that stand near the user's own in other people's histories. It needs very little data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Floats, Ints
from penchant.models.links import Links, Totals
from penchant.ranking.interests import Interests
from penchant.ranking.lesson import Lesson
from penchant.ranking.nearness import Entries, nearest
from penchant.ranking.signal import Ask, Feature, LinkedSignal, People

RATES = np.array([0.7, 0.99], np.float32)
MOST_REMEMBERED = 60


@dataclass(frozen=True)
class Neighbours(LinkedSignal):
    FEATURES = (Feature("of the latest", 0.4, least=0), Feature("of the rest", 0.4, least=0))
    NOMINEES = 70
    IS_COSTLY = True
    GAIN = 200.0

    links: Links

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        if not lesson.census.likings.any():
            return None
        return cls(nearest(lesson.interests.view(_likings), lesson.random))

    def fold_in(self, people: People) -> Sequence[tuple[Ints, Floats] | None]:
        return people.recall(RATES, MOST_REMEMBERED)

    def consult(self, own: tuple[Ints, Floats], ask: Ask) -> Totals:
        return self.links.totals(*own)


def _likings(interests: Interests) -> Entries:
    likes = np.flatnonzero(interests.strengths > 0)
    return Entries(*(getattr(interests, name)[likes] for name in Entries._fields))
