"""Noticing that ratings no longer look like those that the model learned from.

Each error is ranked among the held-out ones of training and all that have come since. While errors
are exchangeable those ranks are uniform, and no bet on them can be expected to gain (Vovk,
Nouretdinov and Gammerman 2003). This one bets that the largest errors have become several times as
common, so the small ways in which the future always differs from the past lose it money.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Floats, Longs
from penchant.models.levels import Levels

GRADES, GRADES_PER_DEVIATION = 50, 10
TAIL, FEARED = 0.05, 0.3  # the share of errors that are the largest; and under drift
# A change may come at any time, so the stake is spread over all: half on the first so many ratings.
STAKE_LASTS = 10_000
ALARM = 1e6  # By Ville's inequality, wealth grows so far by chance once in so many times.


def grades(levels: Levels, chances_above: Floats, ratings: Doubles) -> Longs:
    """The size of each error, in the standard deviations that the model expected of it."""
    expected = levels.expected(chances_above)
    variances = np.vecdot(
        levels.probabilities(chances_above), (levels.values - expected[:, None]) ** 2
    )
    sizes = np.abs(ratings - expected) / np.sqrt(np.maximum(variances, 1e-12))
    return np.array(np.minimum(GRADES_PER_DEVIATION * sizes, GRADES - 1), np.int64)


def tally(of_errors: Longs) -> list[int]:
    return list(map(int, np.bincount(of_errors, minlength=GRADES)))


class Watch(NamedTuple):
    counts: list[int]  # of the errors so far, by grade
    seen: int = 0
    wealth: float = 0  # of the bets that have begun
    last_change: int = 0  # These two say how far it has looked.
    last_arrival: int = 0
    alarmed_at: int | None = None  # the last time, of any model

    @property
    def is_alarmed(self) -> bool:
        return self.wealth >= ALARM

    @property
    def evidence(self) -> float:
        """From 0 up to 1, where the alarm goes off; on a log scale."""
        martingale = self.wealth + STAKE_LASTS / (STAKE_LASTS + self.seen)
        return min(max(math.log(martingale, ALARM), 0), 1)

    def after(self, of_errors: Longs, random: np.random.Generator) -> Self:
        """It stops at the error that raises the alarm."""
        counts, seen, wealth, total = [*self.counts], self.seen, self.wealth, sum(self.counts)
        for grade, luck in zip(of_errors.tolist(), random.random(len(of_errors)), strict=True):
            if wealth >= ALARM:
                break
            counts[grade], total = counts[grade] + 1, total + 1
            rank = (sum(counts[grade + 1 :]) + luck * counts[grade]) / total
            stake = STAKE_LASTS / (STAKE_LASTS + seen) / (STAKE_LASTS + seen + 1)
            payoff = FEARED / TAIL if rank < TAIL else (1 - FEARED) / (1 - TAIL)
            seen, wealth = seen + 1, (wealth + stake) * payoff
        return self._replace(counts=counts, seen=seen, wealth=wealth)
