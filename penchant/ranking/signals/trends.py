"""What everyone is choosing just now. It needs no training, and knows items that no model does."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.kernels import kernel
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import take_first
from penchant.ranking.signal import FEW_INTERESTS, Ask, Feature, Signal
from penchant.ranking.trends import Counts

IMAGINED_LIKES = 5
FEW_FANS = 2  # So few give a new item no extra push.


@dataclass(frozen=True)
class Trending(Signal):
    FEATURES = (
        Feature("last 100", 0.3, least=0.1),
        Feature("last 1,000", 0.4, least=0.1),
        Feature("last 10,000", 0.2),
        Feature("approval", 2, least=1.5),
        Feature("last 1,000, if new", 0.8, most=1.2),  # What no other signal knows has only this.
    )
    NOMINEES = 40

    is_known: Flags  # by item id; the last is for all later ids

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self:
        return cls(lesson.census.interests >= FEW_INTERESTS)

    def consult(self, own: Any, ask: Ask) -> Counts:
        return ask.trends.counts

    def nominate(self, notes: Counts, is_free: Flags, count: int) -> Ints:
        return take_first(notes.leaders, is_free, count)

    def score(self, notes: Counts, items: Ints, out: Floats) -> None:
        _gather(notes.rows, notes.by_row, self.is_known, items, out)
        np.log(out, out=out)


@kernel
def _gather(rows: Any, by_row: Floats, is_known: Flags, items: Ints, out: Floats) -> None:
    for k, item in enumerate(items):
        row = rows[min(item, len(rows) - 1)]
        fast, middle, slow, disliked = (
            by_row[row, 0],
            by_row[row, 1],
            by_row[row, 2],
            by_row[row, 3],
        )
        out[0, k], out[1, k], out[2, k] = 1 + fast, 1 + middle, 1 + slow
        out[3, k] = (slow + IMAGINED_LIKES) / (slow + disliked + IMAGINED_LIKES)
        is_new = not is_known[min(item, len(is_known) - 1)]
        out[4, k] = 1 + middle - FEW_FANS if is_new and middle > FEW_FANS else 1
