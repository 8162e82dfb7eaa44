"""The lists that are the same for everyone: what is trending, and what to ask a newcomer."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.ranking.facts import Facts
from penchant.ranking.nominees import take_best, take_first
from penchant.ranking.trends import Trends

NOMINEES = 100
FAME = 0.1  # in likings of long ago, so that it only orders what is not trending


class Hottest(NamedTuple):
    trends: Trends
    facts: Facts

    @property
    def source(self) -> str:
        return "trending" if len(self.trends.heat.items) else "popular"

    def nominate(self, is_free: Flags, k: int) -> Ints:
        items, heats = self.trends.heat
        hot = take_best(heats, items, is_free, NOMINEES + k)
        return np.concatenate([hot, take_first(self.facts.ranked, is_free, NOMINEES + k)])

    def scores(self, items: Ints) -> Floats:
        heats = _of(items, *self.trends.heat)
        return np.log2(heats + np.float32(FAME) * (self.facts.fame(items) + np.float32(0.1)))


class Questions(NamedTuple):
    facts: Facts

    @property
    def source(self) -> str:
        return "onboarding" if len(self.facts.questions) else "popular"

    def nominate(self, is_free: Flags, k: int) -> Ints:
        ordered = self.facts.questions, self.facts.ranked
        return np.concatenate([take_first(each, is_free, NOMINEES + k) for each in ordered])

    def scores(self, items: Ints) -> Floats:
        questions = self.facts.questions
        places = np.argsort(questions)
        merits = _of(items, questions[places], (len(places) / (1 + places)).astype(np.float32))
        fame = self.facts.fame(items) + np.float32(0.01)
        return np.log2(np.where(merits > 0, 2 * merits, fame))


def _of(items: Ints, known: Ints, values: Floats) -> Floats:
    """`known` is sorted. Any other item gets 0."""
    if not len(known):
        return np.zeros(len(items), np.float32)
    places = known[:-1].searchsorted(items)
    found: Floats = values[places] * (known[places] == items)
    return found
