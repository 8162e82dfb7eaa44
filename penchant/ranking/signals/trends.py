"""What everyone is choosing just now. It needs no training, and knows items that no model does."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.kernels import kernel
from penchant.ranking.nominees import take_first
from penchant.ranking.signal import FEW_INTERESTS, Ask, Feature, Lesson, Signal


@dataclass(frozen=True)
class Trending(Signal):
    FEATURES = (
        Feature("last 100", 0.3, least=0.1),
        Feature("last 1,000", 0.4, least=0.1),
        Feature("last 10,000", 0.2),
        # What no other signal knows has only its trend. The first user counts for nothing here.
        Feature("last 1,000, if new", 0.8),
    )
    NOMINEES = 40

    is_known: Flags  # by item id; the last is for all later ids

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self:
        return cls(np.append(np.bincount(lesson.interests.items) >= FEW_INTERESTS, False))

    def nominate(self, own: Any, ask: Ask, count: int) -> tuple[Ints, Any]:
        by_item, leaders = ask.trends.counts
        return take_first(leaders, ask.is_free, count), by_item

    def score(self, notes: Any, items: Ints, out: Floats) -> None:
        _gather(notes, self.is_known, items, out)
        np.log(out, out=out)


@kernel
def _gather(by_item: Floats, is_known: Flags, items: Ints, out: Floats) -> None:
    for k, item in enumerate(items):
        for column in range(by_item.shape[1]):
            out[column, k] = 1 + (by_item[item, column] if item < len(by_item) else 0)
        out[-1, k] = 1 if is_known[min(item, len(is_known) - 1)] else max(out[1, k] - 1, 1)
