"""How many people ever took to an item, and how warmly."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints, Longs
from penchant.models.biases import damped_means
from penchant.ranking.nominees import take_first
from penchant.ranking.signal import Feature, Lesson, Signal, usual_weights


@dataclass(frozen=True)
class Popularity(Signal):
    FEATURES = (Feature("log count", 0.3), Feature("bias", 1.5, least=0))
    NOMINEES = 20

    table: Floats  # a row a feature, and a column an item id; the last is for all later ids
    ranked: Ints

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self:
        items = lesson.interests.items
        return cls.of(items, lesson.interests.strengths, np.ones(len(items), np.int64))

    @classmethod
    def of(cls, items: Ints, strengths: Floats, repeats: Longs) -> Self:
        size = items.max(initial=0) + 2
        counts = np.bincount(items, repeats * (strengths > 0), size)
        mean = np.sum(repeats * strengths) / max(repeats.sum(), 1)
        table = np.array([np.log1p(counts), damped_means(items, strengths - mean, size, repeats)])
        merits = usual_weights(cls.FEATURES) @ table
        ranked = np.argsort(-merits, kind="stable")
        return cls(table.astype(np.float32), ranked[counts[ranked] > 0].astype(np.int32))

    def nominate(self, notes: Any, is_free: Flags, count: int) -> Ints:
        return take_first(self.ranked, is_free, count)

    def score(self, notes: Any, items: Ints, out: Floats) -> None:
        self.table.take(items, axis=1, out=out, mode="clip")
