"""What boosts, novelty and diversity do to scores."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.ranking.facts import Facts
from penchant.ranking.likeness import Likeness
from penchant.ranking.nominees import all_but
from penchant.ranking.selection import Cap, Shape, Tilt, Variety

DIVERSITY_POINTS = 16  # at the top of its range
NOVELTY_POINTS = 4  # for each log of a count, likewise


class Boosted(NamedTuple):
    is_met: Flags
    factor: float

    @property
    def most(self) -> float:
        return max(math.log2(self.factor), 0)

    def points(self, items: Ints) -> Floats:
        return self.is_met[items] * np.float32(math.log2(self.factor))

    def favoured(self, is_free: Flags) -> Flags:
        is_met = self.is_met[: len(is_free)]
        return is_free & (is_met if self.factor > 1 else ~is_met)


class _Novelty(NamedTuple):
    facts: Facts
    weight: float
    most: float = 0

    def points(self, items: Ints) -> Floats:
        # Below the usual count, being rarer is no merit: it would only bring up the untried.
        counts = self.facts.counts.take(items, mode="clip") / np.float32(self.facts.usual_count)
        points: Floats = np.float32(-self.weight) * np.log1p(counts)
        return points

    def favoured(self, is_free: Flags) -> Flags:
        return all_but(is_free, self.facts.famous)


def shape_of(
    likeness: Likeness,
    boosts: Iterable[Boosted] = (),
    caps: Sequence[Cap] = (),
    diversity: float = 0,
    novelty: float = 0,
) -> Shape:
    tilts: list[Tilt] = [*sorted(boosts, key=lambda each: -abs(math.log(each.factor)))]
    if novelty:
        tilts.append(_Novelty(likeness.facts, NOVELTY_POINTS * novelty))
    variety = Variety(DIVERSITY_POINTS * float(diversity) ** 1.5, likeness.portraits)
    return Shape(tilts, caps, variety if diversity else None)
