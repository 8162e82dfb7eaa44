"""How many people ever took to an item, and how warmly."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.models.biases import damped_means
from penchant.ranking.lesson import Census, Lesson
from penchant.ranking.nominees import take_first
from penchant.ranking.signal import Feature, Signal, usual_weights


@dataclass(frozen=True)
class Popularity(Signal):
    FEATURES = (Feature("log count", 0.3), Feature("bias", 1.5, least=0))
    NOMINEES = 20

    table: Floats  # a row a feature, and a column an item id; the last is for all later ids
    ranked: Ints

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self:
        return cls.of(lesson.census)

    @classmethod
    def of(cls, census: Census) -> Self:
        interests, counts, strengths = census
        mean = strengths.sum() / max(interests.sum(), 1)
        table = np.array([np.log1p(counts), damped_means(strengths - mean * interests, interests)])
        merits = usual_weights(cls.FEATURES) @ table
        ranked = np.argsort(-merits, kind="stable")
        return cls(table.astype(np.float32), ranked[counts[ranked] > 0].astype(np.int32))

    def nominate(self, notes: Any, is_free: Flags, count: int) -> Ints:
        return take_first(self.ranked, is_free, count)

    def score(self, notes: Any, items: Ints, out: Floats) -> None:
        self.table.take(items, axis=1, out=out, mode="clip")
