"""Items that the user has met before, and that may be listed again: viewed, or bought often."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import take_first
from penchant.ranking.signal import Feature, People, Signal


@dataclass(frozen=True)
class Repeats(Signal):
    FEATURES = (
        Feature("met before", -2),
        Feature("log times", 0.5),
        Feature("log steps since", 0),
        Feature("strength", 0.5),
    )
    NOMINEES = 40

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self:
        return cls()

    def fold_in(self, people: People) -> Sequence[tuple[Ints, Ints, Floats] | None]:
        interests, spans = people.interests, people.spans
        is_open = ~interests.is_spent & (interests.strengths > 0)
        if not is_open.any():
            return [None] * len(spans)
        folded = []
        for own in spans:
            places = own.start + np.flatnonzero(is_open[own])
            places = places[np.argsort(interests.items[places])]
            items, often = interests.items[places], np.log(interests.repeats[places])
            since = np.log(own.stop - places)
            table = np.array([1 + 0 * often, often, since, interests.strengths[places]], np.float32)
            likeliest = items[np.argsort(0.3 * since - often)]
            folded.append((likeliest, items, table) if len(items) else None)
        return folded

    def nominate(self, notes: Any, is_free: Flags, count: int) -> Ints:
        return take_first(notes[0], is_free, count)

    def score(self, notes: Any, items: Ints, out: Floats) -> None:
        _, met, table = notes
        places = met[:-1].searchsorted(items)
        np.multiply(table[:, places], met[places] == items, out=out)
