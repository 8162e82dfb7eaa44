"""What a retrain notes about items, for lists that are about no user."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from penchant.activity import Baskets
from penchant.arrays import Doubles, Floats, Ints
from penchant.models.links import Links
from penchant.ranking.lesson import Lesson
from penchant.ranking.nearness import Entries, nearest
from penchant.ranking.nominees import NOBODY
from penchant.ranking.questions import choose_questions
from penchant.shards import Shards
from penchant.times import UNTIMED

FAMOUS_SHARE = 0.5  # of all interests
_NO_LINKS = Links(np.zeros(1, np.int64), NOBODY, np.zeros(0, np.float32))
_ALL_UNTRIED = np.ones(1, np.float32)


@dataclass(frozen=True)
class Facts:
    counts: Floats  # by id: how many users took to it. The last is for all later ids.
    ranked: Ints  # by that count, without those that have none
    bought_with: Links
    questions: Ints  # what to ask a newcomer about, in order
    promise: Floats  # by id: how it has done in exploring slots, from 0 to 1. The last is untried.

    @classmethod
    def of_counts(cls, counts: Doubles) -> Self:
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)
        return cls(counts.astype(np.float32), ranked, _NO_LINKS, NOBODY, _ALL_UNTRIED)

    @classmethod
    def none(cls) -> Self:
        return cls.of_counts(np.zeros(1))

    @classmethod
    def fit(cls, lesson: Lesson, baskets: Shards[Baskets]) -> Self:
        ratings = lesson.logs.view(attrgetter("ratings"))
        return replace(
            cls.of_counts(lesson.census.likings),
            bought_with=nearest(baskets.keep(_unordered), lesson.random),
            questions=choose_questions(lesson.predictor, ratings, lesson.random),
        )

    @cached_property
    def usual_count(self) -> float:
        """That of the item which the median interest was in."""
        return float(self.counts[self.ranked[len(self.famous)]]) if len(self.ranked) else 1

    @cached_property
    def famous(self) -> Ints:
        running = np.cumsum(self.counts[self.ranked], dtype=np.float64)
        return self.ranked[: np.count_nonzero(running <= FAMOUS_SHARE * running[-1:].sum())]

    def fame(self, items: Ints) -> Floats:
        """From 0 for an item that nobody took to, up to 1."""
        most = self.counts[self.ranked[:1]].sum()
        return np.log1p(self.counts.take(items, mode="clip")) / np.log(2 + most)  # type: ignore[no-any-return]


def _unordered(baskets: Baskets) -> Entries:
    count = len(baskets.items)
    return Entries(*baskets, np.full(count, UNTIMED), np.ones(count, np.float32))
